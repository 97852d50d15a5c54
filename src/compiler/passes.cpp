#include "compiler/passes.h"

#include "compiler/rewrite.h"
#include "ops/core/control.h"
#include "ops/core/recurrent.h"
#include "ops/core/view.h"

namespace runnel {
namespace {

void for_each_body(const Graph& graph, void (*pass)(Graph&)) {
  for (const Node* node : graph.live_nodes()) {
    if (const auto* branch = node->as<ops::Branch>()) {
      pass(*branch->if_true);
      pass(*branch->if_false);
    }
    if (const auto* loop = node->as<ops::Loop>()) pass(*loop->body);
  }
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

void canonicalise(Graph& graph) {
  for_each_body(graph, canonicalise);
  recover_cells(graph);
  use_final_states(graph);
}

void fuse(Graph& graph) {
  for_each_body(graph, fuse);
  drop_padding_taps(graph);
  fuse_epilogues(graph);
  fuse_maps(graph);
}

}  // namespace runnel
