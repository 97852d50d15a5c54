#include "graph/source_edits.h"

#include <unordered_set>

namespace runnel {

void prune(SourceGraph& graph) {
  std::vector<SourceNode> kept;
  std::unordered_set<std::string> read;
  for (const TensorInfo& output : graph.outputs) read.insert(output.name);
  for (const NeededNode& needed : needed_nodes(graph)) {
    for (const std::string_view name : names_read(*needed.node)) read.emplace(name);
    kept.push_back(*needed.node);
  }
  graph.nodes = std::move(kept);
  std::erase_if(graph.initializers, [&](const auto& entry) { return !read.contains(entry.first); });
}

}  // namespace runnel
