#include <algorithm>
#include <unordered_set>

#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/constant.h"
#include "ops/core/fused_map.h"

namespace runnel {
namespace {

/// A node joins when nothing else reads it and fusing would not repeat it along a broadcast.
bool can_join(Value value, const std::vector<Node*>& group, const UseCounts& uses) {
  if (value.is_constant() || !ops::runs_on_floats(value.node())) return false;
  if (value.type() != DataType::float32 && value.type() != DataType::boolean) return false;
  if (value.shape() != group.back()->outputs[0].shape) return false;
  int64_t reads = 0;
  for (const Node* member : group) reads += std::ranges::count(member->inputs, value);
  return reads == uses.of(value) && !std::ranges::contains(group, &value.node());
}

}  // namespace

void fuse_maps(Graph& graph) {
  const std::vector<Node*> nodes = graph.live_nodes();
  const UseCounts uses(graph, nodes);
  // Depth-first order passes most results straight to the next instruction.
  std::vector<int> position(graph.value_count());
  for (int i = 0; i < std::ssize(nodes); ++i) position[nodes[i]->first_id] = i;
  const auto position_of = [&](const Node* node) { return position[node->first_id]; };

  std::unordered_set<const Node*> absorbed;
  Replacements replacements;
  for (auto root = nodes.rbegin(); root != nodes.rend(); ++root) {
    if (absorbed.contains(*root) || !ops::runs_on_floats(**root)) continue;
    std::vector<Node*> group = {*root};
    std::optional<ops::Program> program;
    Values candidates = (*root)->inputs;
    for (size_t i = 0; i < candidates.size(); ++i) {
      Node& candidate = candidates[i].node();
      if (!can_join(candidates[i], group, uses)) continue;
      std::vector<Node*> grown = group;
      grown.insert(std::ranges::upper_bound(grown, position_of(&candidate), {}, position_of),
                   &candidate);
      std::optional<ops::Program> compiled = ops::compile_program(grown);
      if (!compiled) continue;
      program = std::move(compiled);
      group = std::move(grown);
      absorbed.insert(&candidate);
      candidates.append_range(candidate.inputs);
    }
    if (!program) continue;
    graph.origin = (*root)->origin;
    const ops::FusedMap fused(program->instructions, (*root)->outputs[0]);
    replacements[(*root)->first_id] = fused.apply(program->inputs)[0];
  }
  replace(graph, replacements);
}

}  // namespace runnel
