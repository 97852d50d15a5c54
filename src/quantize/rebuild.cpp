#include <algorithm>

#include "compiler/passes.h"
#include "compiler/specialise.h"
#include "formats/export/export.h"
#include "formats/onnx_writer.h"
#include "graph/fail.h"
#include "ops/core/recurrent.h"
#include "quantize/prepare.h"
#include "quantize/tensor_facts.h"

namespace runnel::quantiser {
namespace {

constexpr const char* rebuilt_key = "runnel.rebuilt";

int64_t count_layers(const Graph& graph) {
  return std::ranges::count_if(
      graph.live_nodes(), [](const Node* node) { return node->as<ops::Recurrent>() != nullptr; });
}

/// Constants stay inputs, so that the result takes the same options as the original.
std::vector<InputBinding> bindings_for(const SourceGraph& source, const Options& options) {
  std::vector<InputBinding> bindings;
  for (const TensorInfo& input : source.inputs)
    bindings.push_back({fixed_shape(input, options), {}, options.state.contains(input.name)});
  return bindings;
}

}  // namespace

void rebuild_hidden_cells(SourceModel& model, const Options& options) {
  const bool has_loops = std::ranges::any_of(
      model.graph.nodes, [](const SourceNode& node) { return is_any_of(node, {"Loop", "Scan"}); });
  try {
    const std::unique_ptr<Graph> graph =
        specialise(model.graph, bindings_for(model.graph, options));
    const int64_t stated = count_layers(*graph);
    recover_cells(*graph);
    if (!has_loops && count_layers(*graph) <= stated) return;
    model.graph = export_graph(*graph);
    model.metadata.emplace(rebuilt_key, "1");
  } catch (const ValuesNeeded&) {
    // An input decides a shape, which only the original graph can express.
    refuse_sequences_in_bodies(model.graph);
  } catch (const UnsupportedError&) {
    // So does a loop or a branch that is decided at run time.
    refuse_sequences_in_bodies(model.graph);
  }
}

bool was_rebuilt(const SourceModel& model) { return model.metadata.contains(rebuilt_key); }

}  // namespace runnel::quantiser
