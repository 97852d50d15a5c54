#include "compiler/watching.h"

#include <algorithm>
#include <set>

#include "compiler/scope.h"
#include "formats/built_metadata.h"
#include "ops/core/user_function.h"
#include "ops/core/view.h"
#include "streaming/state_names.h"

namespace runnel {
namespace {

using streaming::watched_prefix;

bool is_watched(const NamedValue& output) { return output.name.starts_with(watched_prefix); }

/// A float tensor that is quantised at once never exists, so it stands for the rounded one. Gives
/// each of those its float tensor's name.
std::map<std::string_view, std::string_view> rounded_tensors(const SourceGraph& graph) {
  std::map<std::string_view, std::string_view> integers, rounded;
  for (const SourceNode& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty()) continue;
    if (node.op == "QuantizeLinear") integers[node.outputs[0]] = node.inputs[0];
    if (node.op == "DequantizeLinear" && integers.contains(node.inputs[0]))
      rounded[integers[node.inputs[0]]] = node.outputs[0];
  }
  return rounded;
}

}  // namespace

void add_watched_outputs(const SourceModel& model, const Scope& scope) {
  const auto rounded = rounded_tensors(model.graph);
  const std::vector<NeededNode> nodes = needed_nodes(model.graph);
  std::set<std::string_view> made, shown;
  for (const auto& [node, wanted] : nodes) {
    for (size_t index = 0; index < wanted.size(); ++index) {
      if (wanted[index]) made.insert(node->outputs[index]);
    }
  }
  for (const auto& [node, wanted] : nodes) {
    if (node->op == "QuantizeLinear" || node->op == "DequantizeLinear") continue;
    for (std::string_view name : node->outputs) {
      if (!made.contains(name)) continue;
      const auto found = rounded.find(name);
      const std::string_view source =
          found != rounded.end() && made.contains(found->second) ? found->second : name;
      const onnx::Operand& operand = scope.find(source);
      if (!operand.tensor || operand.tensor.is_constant()) continue;
      Value value = operand.as_declared();
      // The quantiser moves the name of a model's output to the rounded tensor.
      if (std::ranges::contains(model.graph.outputs, source, &TensorInfo::name)) name = source;
      if (is_built(model) && name.ends_with(channels_first_suffix) && value.rank() > 2) {
        name.remove_suffix(channels_first_suffix.size());
        value = ops::move_axis(value, 1, value.rank() - 1);
      }
      const bool is_inner = is_built(model) && name.contains('/');
      if (!is_inner && shown.insert(name).second)
        scope.graph().outputs.push_back({std::string(watched_prefix).append(name), value});
    }
  }
}

void drop_watched_outputs(Graph& graph) { std::erase_if(graph.outputs, is_watched); }

void call_after_layers(Graph& graph, const AfterLayer& callback,
                       const std::map<std::string, std::string>& state) {
  if (!callback) return;
  const auto shared = std::make_shared<const AfterLayer>(callback);
  Value latest;
  for (const NamedValue& output : graph.outputs) {
    if (!is_watched(output)) continue;
    const std::string name = output.name.substr(watched_prefix.size());
    graph.origin = std::make_shared<const Origin>(Origin{name, "after_layer"});
    latest = ops::watch(latest, output.value, name, shared);
  }
  drop_watched_outputs(graph);
  if (!latest) return;
  // The output that a plan computes first.
  const auto first = std::ranges::min_element(graph.outputs, {}, [&](const NamedValue& output) {
    return std::ranges::count(state, output.name, [](const auto& pair) { return pair.second; });
  });
  first->value = ops::watch(latest, first->value, "", nullptr);
}

}  // namespace runnel
