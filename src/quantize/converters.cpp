#include "quantize/converters.h"

#include <algorithm>
#include <tuple>

#include "quantize/layers.h"

namespace runnel::quantiser {
namespace {

const Tensor* find_scalar(const SourceGraph& graph, const std::string& name) {
  const auto found = graph.initializers.find(name);
  return found != graph.initializers.end() && found->second.tensor.size() == 1
             ? &found->second.tensor
             : nullptr;
}

/// The tensor, and those whose elements were only moved to make it.
NameSet sources_of(const Makers& makers, const std::string& name) {
  NameSet sources;
  for (Names pending = {name}; !pending.empty();) {
    const auto [source, is_new] = sources.insert(pending.back());
    pending.pop_back();
    const SourceNode* node = is_new ? makers.of(*source) : nullptr;
    if (node == nullptr || !only_moves(*node) || node->op == "Cast") continue;
    pending.insert(pending.end(), node->inputs.begin(),
                   node->op == "Concat" ? node->inputs.end() : node->inputs.begin() + 1);
  }
  return sources;
}

}  // namespace

std::vector<Converter> find_converters(const SourceGraph& graph, std::string_view op) {
  std::vector<Converter> converters;
  for (const SourceNode& node : graph.nodes) {
    if (node.op != op) continue;
    const Tensor* scale = find_scalar(graph, name_at(node.inputs, 1));
    const Tensor* zero_point = find_scalar(graph, name_at(node.inputs, 2));
    if (scale == nullptr || zero_point == nullptr) continue;
    const ops::Quantisation form{zero_point->type(),
                                 scale->cast(DataType::float32).values<float>()[0],
                                 zero_point->cast(DataType::int32).values<int32_t>()[0]};
    if (form.is_supported()) converters.push_back({&node, form});
  }
  return converters;
}

void give_float_ports(SourceGraph& graph, const NameSet& names) {
  if (names.empty()) return;
  const SourceGraph before = graph;
  const Makers makers(before);
  Editor editor(graph);
  // The port's name stays with the floats, so inside the graph the integers take a new one.
  Renames integers;
  std::vector<std::tuple<std::string, const SourceNode*, bool>> faces;
  const auto claim = [&](TensorInfo& port, const SourceNode* node, bool is_input) {
    if (!names.contains(port.name) || integers.contains(port.name)) return;
    port.type = DataType::float32;
    integers[port.name] = editor.fresh(port.name + "_quantized");
    faces.push_back({port.name, node, is_input});
  };
  for (const Converter& converter : find_converters(before, "DequantizeLinear")) {
    const NameSet sources = sources_of(makers, converter.node->inputs[0]);
    for (TensorInfo& input : graph.inputs) {
      if (sources.contains(input.name)) claim(input, converter.node, true);
    }
  }
  for (TensorInfo& output : graph.outputs) {
    const NameSet sources = sources_of(makers, output.name);
    for (const Converter& converter : find_converters(before, "QuantizeLinear")) {
      if (sources.contains(converter.node->outputs[0])) claim(output, converter.node, false);
    }
  }
  for (SourceNode& node : graph.nodes) {
    rename_reads(node, integers);
    for (std::string& output : node.outputs) rename(output, integers);
  }
  for (const auto& [port, node, is_input] : faces) {
    editor.add(is_input ? "QuantizeLinear" : "DequantizeLinear",
               {is_input ? port : integers[port], node->inputs[1], node->inputs[2]},
               is_input ? integers[port] : port);
  }
  sort_nodes(graph);
}

}  // namespace runnel::quantiser
