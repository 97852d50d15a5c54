#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/product.h"

namespace runnel {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// The integers, if x is 1 where they equal the position along its last axis and 0 elsewhere.
std::optional<Value> hot_positions(Value x) {
  const int64_t length = x.dim(-1);
  // With ONNX's OneHot, a select between 1 and 0 stands in place of the cast.
  const auto keeps_truth = [](Value value) {
    return value.made_by<Reshape>() != nullptr ||
           (value.made_by<Cast>() != nullptr && value.input().type() == DataType::boolean) ||
           (is_map(value, Function::select) && uniform_number(value.input(1)) == 1.0 &&
            uniform_number(value.input(2)) == 0.0);
  };
  while (keeps_truth(x)) x = x.input();
  if (!is_map(x, Function::equal) || x.rank() == 0 || x.dim(-1) != length) return {};
  const Value chosen = x.input(0);
  const Value positions = x.input(1);
  if (is_floating(chosen.type()) || chosen.dim(-1) != 1 || !positions.is_constant() ||
      positions.size() != length)
    return {};
  const std::vector<int64_t> numbers = evaluate_integers(positions);
  for (int64_t i = 0; i < length; ++i) {
    if (numbers[i] != i) return {};
  }
  return cast(chosen, DataType::int64);
}

}  // namespace

void use_lookups(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            const auto* product = node.as<Product>();
            if (product == nullptr || product->depth_rank != 1 || inputs[0].rank() < 2) return {};
            const Value weights = inputs[1];
            const int64_t length = weights.dim(-1);
            const bool is_dense = weights.is_constant() && inputs[0].dim(-2) == 1 &&
                                  weights.size() == weights.dim(-2) * length;
            const std::optional<Value> chosen =
                is_dense && length > 1 ? hot_positions(inputs[0]) : std::nullopt;
            if (!chosen || chosen->size() * length != inputs[0].size()) return {};
            // A position outside the axis makes no element hot, so it finds the last row, of zeros.
            const Value rows =
                pad(transpose(reshape(weights, {weights.dim(-2), length}), {1, 0}), 0, 0, 1);
            return reshape(gather(rows, clamp(*chosen, -1, static_cast<double>(length)), 0),
                           node.outputs[0].shape);
          });
}

}  // namespace runnel
