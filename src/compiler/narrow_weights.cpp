#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/narrow.h"
#include "ops/core/product.h"
#include "ops/sparse/choice.h"

namespace runnel {
namespace {

/// Fewer would save less than their scales and an extra step cost.
constexpr int64_t least_narrowed_weights = 1024;

bool is_worth_narrowing(Value weights) {
  return weights && weights.type() == DataType::float32 && weights.is_constant() &&
         weights.size() >= least_narrowed_weights && weights.made_by<ops::Broadcast>() == nullptr &&
         !ops::is_mostly_zero(weights);
}

Values narrowed(Node& node, DataType type) {
  if (const auto* layer = node.as<ops::Recurrent>()) {
    const auto in = ops::RecurrentInputs::from(node.inputs);
    const auto is_fixed = [](Value weights) { return !weights || weights.is_constant(); };
    const bool narrows = is_fixed(in.input_weights) && is_fixed(in.projection) &&
                         is_worth_narrowing(in.recurrent_weights);
    return narrows ? ops::narrow_recurrent(*layer, in, type) : Values();
  }
  const auto* fused = node.as<ops::FusedProduct>();
  if ((fused == nullptr && node.as<ops::Product>() == nullptr) ||
      !is_worth_narrowing(node.inputs[1])) {
    return {};
  }
  const int depth_rank = node.inputs[0].rank() - node.output().rank();
  const auto sums = ops::narrow_product(node.inputs[0], node.inputs[1], depth_rank, type);
  if (!sums) return {};
  return {fused != nullptr ? ops::finished(*sums, fused->epilogue(node.inputs)) : *sums};
}

}  // namespace

void narrow_weights(Graph& graph, DataType type) {
  Replacements replacements;
  for (Node* node : graph.live_nodes()) {
    graph.origin = node->origin;
    const Values results = narrowed(*node, type);
    for (size_t i = 0; i < results.size(); ++i)
      replacements[node->output(static_cast<int>(i)).id()] = results[i];
  }
  if (!replacements.empty()) replace(graph, replacements);
}

}  // namespace runnel
