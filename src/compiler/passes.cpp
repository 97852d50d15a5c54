#include "compiler/passes.h"

#include <algorithm>

#include "compiler/rewrite.h"
#include "ops/core/control.h"
#include "ops/core/interpolation.h"
#include "ops/core/quantise.h"
#include "ops/core/recurrent.h"
#include "ops/core/reduce.h"
#include "ops/core/view.h"

namespace runnel {
namespace {

void for_each_body(const Graph& graph, const std::function<void(Graph&)>& pass) {
  for (const Node* node : graph.live_nodes()) {
    if (const auto* branch = node->as<ops::Branch>()) {
      pass(*branch->if_true);
      pass(*branch->if_false);
    }
    if (const auto* loop = node->as<ops::Loop>()) pass(*loop->body);
  }
}

bool is_quantised(const Graph& graph) {
  return std::ranges::any_of(graph.live_nodes(), [](const Node* node) {
    return std::ranges::any_of(node->inputs,
                               [](Value input) {
                                 return input && size_of(input.type()) <= 2 &&
                                        input.type() != DataType::boolean;
                               }) ||
           node->as<ops::Quantise>() != nullptr;
  });
}

}  // namespace

void use_final_states(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            const auto* slice = node.as<ops::Slice>();
            const auto* layer = slice != nullptr ? inputs[0].made_by<ops::Recurrent>() : nullptr;
            if (layer == nullptr || inputs[0].index() != 0 || slice->axis != 0 || slice->count != 1)
              return {};
            if (slice->start != (layer->reversed ? 0 : inputs[0].dim(0) - 1)) return {};
            return ops::unsqueeze(inputs[0].node().output(1), 0);
          });
}

void fuse_interpolations(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            if (node.as<ops::Reduce>() == nullptr) return {};
            const auto found = ops::find_interpolation(node.op->apply(inputs)[0]);
            if (!found || !found->is_gathered) return {};
            return ops::reshape(ops::interpolate(*found), node.outputs[0].shape);
          });
}

void canonicalise(Graph& graph) {
  for_each_body(graph, canonicalise);
  recover_cells(graph);
  if (is_quantised(graph)) keep_integers(graph);
  use_final_states(graph);
}

InitialState fuse(Graph& graph, const std::map<std::string, std::string>& state, DataType weights) {
  for_each_body(graph, [&](Graph& body) { fuse(body, {}, weights); });
  drop_padding_taps(graph);
  use_lookups(graph);
  fuse_epilogues(graph);
  InitialState initial;
  if (is_quantised(graph)) {
    use_integer_cells(graph);
    use_integer_kernels(graph);
    initial = keep_state_in_integers(graph, state);
    convert_in_floats(graph);
  }
  fuse_interpolations(graph);
  remove_dead_channels(graph);
  narrow_weights(graph, weights);
  move_gates_to_weights(graph);
  fuse_maps(graph);
  return initial;
}

}  // namespace runnel
