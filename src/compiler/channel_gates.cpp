#include "compiler/passes.h"

#include "compiler/rewrite.h"
#include "ops/core/elementwise.h"
#include "ops/core/product.h"
#include "ops/sparse/choice.h"

namespace runnel {
namespace {

/// x * gates, with both in the shape of a product's operand.
struct Gated {
  Value x, gates;
};

std::optional<Gated> gated(Value a, const UseCounts& uses, int depth = 0) {
  constexpr int max_views_crossed = 4;
  if (!uses.is_exclusive(a) || depth > max_views_crossed) return {};
  if (ops::is_map(a, ops::Function::multiply)) {
    const size_t main = a.input(0).shape() == a.shape() ? 0 : 1;
    if (a.input(main).shape() != a.shape() || a.input(1 - main).is_constant()) return {};
    return Gated{a.input(main), a.input(1 - main)};
  }
  const auto* transpose = a.made_by<ops::Transpose>();
  if (transpose == nullptr && a.made_by<ops::Reshape>() == nullptr) return {};
  const std::optional<Gated> inner = gated(a.input(), uses, depth + 1);
  if (!inner) return {};
  const std::optional<Shape> shape =
      transpose != nullptr ? permuted(inner->gates.shape(), transpose->permutation)
                           : reshape_repeated(inner->gates.shape(), inner->x.shape(), a.shape());
  if (!shape) return {};
  return Gated{a.node().op->apply({inner->x})[0],
               transpose != nullptr ? ops::transpose(inner->gates, transpose->permutation)
                                    : ops::reshape(inner->gates, *shape)};
}

}  // namespace

void move_gates_to_weights(Graph& graph) {
  // Weights that are computed at run time are not cut into panels, which costs a little.
  constexpr int64_t least_saving = 4;
  rewrite(
      graph,
      [](const Node& node, const Values& inputs, const UseCounts& uses) -> std::optional<Value> {
        if (!ops::is_product(node) || inputs[0].type() != DataType::float32 ||
            !inputs[1].is_constant() || inputs[1].size() * least_saving > inputs[0].size()) {
          return {};
        }
        const std::optional<Gated> found = gated(inputs[0], uses);
        if (!found ||
            broadcast_shapes(found->gates.shape(), inputs[1].shape()) != inputs[1].shape() ||
            ops::is_sparse_candidate(inputs[1]))
          return {};
        // With the outputs innermost, as the kernel reads them.
        const Axes order =
            moved_last(axis_range(0, inputs[1].rank()),
                       axis_range(0, static_cast<int>(node.outputs[0].shape.size())));
        const Value weights = ops::map(ops::Function::multiply, ops::transpose(inputs[1], order),
                                       ops::transpose(found->gates, order));
        Values operands = inputs;
        std::tie(operands[0], operands[1]) =
            std::pair(found->x, ops::transpose(weights, inverse_permutation(order)));
        return node.op->apply(operands)[0];
      });
}

}  // namespace runnel
