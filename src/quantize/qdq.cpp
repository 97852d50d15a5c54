#include "quantize/qdq.h"

#include <algorithm>

#include "formats/cell_metadata.h"
#include "quantize/weights.h"

namespace runnel::quantiser {
namespace {

class QdqWriter {
 public:
  QdqWriter(const Subject& subject, const Layers& layers, SourceGraph& graph)
      : subject_(subject),
        graph_(graph),
        editor_(graph),
        conversions_(place_conversions(subject, layers)),
        ports_(integer_ports(subject)) {
    for (const LayerGroup& layer : layers) {
      if (layer.is_integer()) leaders_[layer.nodes[0]] = &layer;
    }
  }

  void write() {
    std::vector<SourceNode> nodes = editor_.take_nodes();
    for (const TensorInfo& input : graph_.inputs) {
      if (conversions_.contains(input.name)) convert(input.name, input.name);
    }
    for (size_t index = 0; index < nodes.size(); ++index) add(std::move(nodes[index]), index);
    for (auto* side : {&graph_.inputs, &graph_.outputs}) {
      for (TensorInfo& port : *side) {
        if (ports_.contains(port.name)) port.type = DataType::int8;
      }
    }
    prune(graph_);
  }

 private:
  void add(SourceNode node, size_t index) {
    Renames reads;
    for (const std::string_view name : names_read(node)) {
      const auto found = conversions_.find(name);
      if (found != conversions_.end() &&
          (found->second.is_for_all || found->second.readers.contains(index))) {
        reads.insert(*rounded_.find(name));
      }
    }
    rename_reads(node, reads);
    if (const auto layer = leaders_.find(index); layer != leaders_.end())
      make_integer(node, *layer->second);

    Renames floats;
    for (std::string& output : node.outputs) {
      const auto found = conversions_.find(output);
      if (found == conversions_.end()) continue;
      // The model's output keeps its name, so that name moves to the far side of the conversion.
      if (found->second.is_for_all &&
          std::ranges::contains(graph_.outputs, output, &TensorInfo::name)) {
        if (node.name.empty()) node.name = display_name(node);
        output = editor_.fresh(output + "_float");
      }
      floats[found->first] = output;
    }
    editor_.add(std::move(node));
    for (const auto& [name, source] : floats) convert(name, source);
  }

  void make_integer(SourceNode& node, const LayerGroup& layer) {
    const Scales scales = subject_.options.scales;
    const bool is_unsigned = layer.kind == LayerKind::product && scales == Scales::affine;
    for (const auto& [input, channel_axis] : layer.weights) {
      const std::optional<int> axis = subject_.options.per_channel ? channel_axis : std::nullopt;
      std::string& name = node.inputs[input];
      std::string& shared = weights_[{name, axis, is_unsigned}];
      if (shared.empty()) {
        const IntegerWeights weights = quantise_weights(subject_.facts.weights(name), axis, scales);
        shared = add_weights(name, is_unsigned ? as_unsigned(weights) : weights);
      }
      name = shared;
    }
    if (layer.kind == LayerKind::lookup) {
      std::string& table = node.inputs[0];
      const ops::Quantisation& form = conversions_.at(node.outputs[0]).form;
      std::string& shared = tables_[{table, form.scale, form.zero_point}];
      if (shared.empty())
        shared = add_weights(table, quantise_weights(subject_.facts.weights(table), form));
      table = shared;
    }
    if (layer.kind == LayerKind::recurrent) {
      node.attributes[std::string(onnx::cell_bits_attribute)] = int64_t{layer.cell_bits};
    }
  }

  std::string add_weights(const std::string& name, const IntegerWeights& weights) {
    Attributes attributes;
    if (weights.axis) attributes["axis"] = int64_t{*weights.axis};
    return editor_.add("DequantizeLinear",
                       {editor_.add_constant(name + "_quantized", weights.integers),
                        editor_.add_constant(name + "_scale", weights.scales),
                        editor_.add_constant(name + "_zero_point", weights.zero_points)},
                       editor_.fresh(name + "_dequantized"), attributes);
  }

  /// `source` holds the floats of the tensor that the original model calls `name`.
  void convert(const std::string& name, const std::string& source) {
    const Conversion& conversion = conversions_.at(name);
    auto& [scale, zero_point] = parameters_[conversion.owner];
    if (scale.empty()) {
      scale =
          editor_.add_constant(conversion.owner + "_scale", Tensor::scalar(conversion.form.scale));
      zero_point =
          editor_.add_constant(conversion.owner + "_zero_point",
                               Tensor::scalar(static_cast<int8_t>(conversion.form.zero_point)));
    }
    const bool is_port = ports_.contains(name), is_output = source != name;
    const std::string integers = is_port ? name : editor_.fresh(name + "_quantized");
    if (integers != source) editor_.add("QuantizeLinear", {source, scale, zero_point}, integers);
    rounded_[name] =
        editor_.add("DequantizeLinear", {integers, scale, zero_point},
                    is_output && !is_port ? name : editor_.fresh(name + "_dequantized"));
  }

  const Subject& subject_;
  SourceGraph& graph_;
  Editor editor_;
  Conversions conversions_;
  NameSet ports_;
  std::map<size_t, const LayerGroup*> leaders_;
  Renames rounded_;
  std::map<std::string, std::pair<std::string, std::string>> parameters_;
  std::map<std::tuple<std::string, std::optional<int>, bool>, std::string> weights_;
  std::map<std::tuple<std::string, float, int32_t>, std::string> tables_;
};

}  // namespace

SourceModel in_qdq_form(const Subject& subject, const Layers& layers) {
  SourceModel model = subject.model;
  QdqWriter(subject, layers, model.graph).write();
  return model;
}

}  // namespace runnel::quantiser
