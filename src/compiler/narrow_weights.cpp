#include "compiler/integer/forms.h"
#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/elementwise.h"
#include "ops/core/narrow.h"
#include "ops/core/product.h"
#include "ops/sparse/choice.h"

namespace runnel {
namespace {

/// Fewer would save less than their scales and an extra step cost.
constexpr int64_t least_narrowed_weights = 1024;

bool is_worth_narrowing(Value weights) {
  return weights && weights.type() == DataType::float32 && weights.is_constant() &&
         weights.size() >= least_narrowed_weights && weights.made_by<ops::Broadcast>() == nullptr;
}

/// Weights that the file has quantised can stay narrow at no loss. That is faster where they are
/// too large for the first cache, and each is used for only a few rows.
bool is_bound_by_reading(Value weights, int64_t rows) {
  constexpr int64_t least_weights = 48 << 10, most_rows = 3;
  return weights.size() >= least_weights && rows <= most_rows;
}

/// Each of `matrices` that is there, in `type`. Float32 asks for the integers that they were made
/// of.
template <size_t Count>
std::optional<std::array<ops::Narrowed, Count>> narrowed(const std::array<Value, Count>& matrices,
                                                         int depth_rank, DataType type) {
  std::array<ops::Narrowed, Count> narrow;
  bool needs_halves = false;
  for (size_t i = 0; i < Count; ++i) {
    if (!matrices[i]) continue;
    if (!matrices[i].is_constant()) return {};
    if (type != DataType::float32) {
      narrow[i] = ops::narrowed(matrices[i], depth_rank, type);
      continue;
    }
    const auto integers = integer::integer_weights(matrices[i], depth_rank);
    if (!integers) return {};
    narrow[i] = {integers->values, integers->scales};
    if (!integers->offsets) continue;
    Shape shape = integers->offsets.shape();
    shape.resize(matrices[i].rank(), 1);
    narrow[i].weights = ops::map(ops::Function::add, ops::cast(integers->values, DataType::int32),
                                 ops::reshape(integers->offsets, shape));
    needs_halves = true;
  }
  for (ops::Narrowed& each : narrow) {
    if (needs_halves && each.weights) each.weights = ops::cast(each.weights, DataType::float16);
  }
  return narrow;
}

Values with_narrow_weights(Node& node, DataType type, ops::MostlyZero& is_mostly_zero) {
  const auto is_wanted = [&](Value weights, int64_t rows) {
    return (type != DataType::float32 || is_bound_by_reading(weights, rows)) &&
           is_worth_narrowing(weights) && !is_mostly_zero(weights);
  };
  if (const auto* layer = node.as<ops::Recurrent>()) {
    const auto in = ops::RecurrentInputs::from(node.inputs);
    if (!is_wanted(in.recurrent_weights, in.input.dim(1))) return {};
    const auto matrices =
        narrowed<3>({in.input_weights, in.recurrent_weights, in.projection}, 1, type);
    // Only when asked, since a huge input would cost the others their precision.
    const bool may_round_rows = type == DataType::int8;
    return matrices ? ops::narrow_recurrent(*layer, in, *matrices, may_round_rows) : Values();
  }
  if (!ops::is_product(node)) return {};
  const Value weights = node.inputs[1];
  const int rank = node.output().rank();
  const int depth_rank = weights.rank() - rank;
  if (!is_wanted(weights, node.output().size() / count_over(weights.shape(), axis_range(0, rank))))
    return {};
  const auto matrix = narrowed<1>({weights}, depth_rank, type);
  const auto sums =
      matrix ? ops::narrow_product(node.inputs[0], matrix->front(), depth_rank) : std::nullopt;
  if (!sums) return {};
  return {ops::finished(*sums, ops::epilogue_of(node, node.inputs))};
}

}  // namespace

void narrow_weights(Graph& graph, DataType type) {
  Replacements replacements;
  ops::MostlyZero is_mostly_zero;
  for (Node* node : graph.live_nodes()) {
    graph.origin = node->origin;
    const Values results = with_narrow_weights(*node, type, is_mostly_zero);
    for (size_t i = 0; i < results.size(); ++i)
      replacements[node->output(static_cast<int>(i)).id()] = results[i];
  }
  if (!replacements.empty()) replace(graph, replacements);
}

}  // namespace runnel
