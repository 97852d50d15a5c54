#include <algorithm>
#include <cmath>

#include "quantize/prepare.h"
#include "quantize/tensor_facts.h"

namespace runnel::quantiser {
namespace {

bool is_per_channel(const std::string& name, int64_t channels, const TensorFacts& facts) {
  return facts.is_weight(name) && facts.value(name).shape() == Shape{channels};
}

bool has_fixed_statistics(const SourceNode& node, const TensorFacts& facts) {
  if (!is_any_of(node, {"BatchNormalization"}) || !facts.is_activation(node.inputs[0]) ||
      facts.value(node.inputs[0]).rank() < 2 ||
      attribute_or<int64_t>(node, "training_mode", 0) != 0) {
    return false;
  }
  return std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](const std::string& name) {
    return is_per_channel(name, facts.value(node.inputs[0]).dim(1), facts);
  });
}

/// Otherwise its output channels lie along the first axis of its weights.
bool has_filters_last(const SourceNode& layer) {
  return layer.op == "Gemm" && attribute_or<int64_t>(layer, "transB", 0) == 0;
}

using FilterLayers = std::map<std::string, SourceNode>;

/// The node as a Conv or Gemm with constant weights and at most a constant bias. A MatMul and the
/// Add that follows it are one Gemm.
std::optional<SourceNode> as_filter_layer(SourceNode node, const FilterLayers& earlier,
                                          const TensorFacts& facts) {
  if (is_any_of(node, {"Add"})) {
    const size_t sums = earlier.contains(node.inputs[0]) ? 0 : 1;
    const auto found = earlier.find(node.inputs[sums]);
    if (found == earlier.end() || found->second.op != "Gemm" || found->second.inputs.size() > 2)
      return {};
    const std::string bias = node.inputs[1 - sums];
    node = found->second;
    node.inputs.push_back(bias);
  }
  const auto is_matrix = [&](const std::string& name) {
    return facts.value(name) && facts.value(name).rank() == 2;
  };
  if (is_any_of(node, {"MatMul"}) && std::ranges::all_of(node.inputs, is_matrix)) node.op = "Gemm";
  if (!is_any_of(node, {"Conv", "Gemm"}) || attribute_or(node, "beta", 1.0f) != 1 ||
      !facts.is_weight(node.inputs[1]))
    return {};
  const std::string& bias = name_at(node.inputs, 2);
  const int64_t filters = facts.value(node.inputs[1]).dim(has_filters_last(node) ? 1 : 0);
  if (!bias.empty() && !is_per_channel(bias, filters, facts)) return {};
  return node;
}

/// `layer`, which has these weights, and then `norm`, as one node.
SourceNode folded(Editor& editor, SourceNode layer, const Weights& weights, const SourceNode& norm,
                  const TensorFacts& facts) {
  const Tensor gain = facts.elements(norm.inputs[1]), shift = facts.elements(norm.inputs[2]),
               mean = facts.elements(norm.inputs[3]), variance = facts.elements(norm.inputs[4]);
  layer.inputs.resize(3);
  Tensor bias = layer.inputs[2].empty() ? Tensor(DataType::float32, gain.shape())
                                        : Tensor(facts.elements(layer.inputs[2]).view());
  std::vector<float> factors(gain.size());
  for (size_t filter = 0; filter < gain.size(); ++filter) {
    const float factor = factors[filter] =
        gain.values<float>()[filter] /
        std::sqrt(variance.values<float>()[filter] + attribute_or(norm, "epsilon", 1e-5f));
    float& offset = bias.values<float>()[filter];
    offset = (offset - mean.values<float>()[filter]) * factor + shift.values<float>()[filter];
  }
  const size_t depth = element_count(weights.shape()) / gain.size();
  Tensor scaled(weights.stored().view());
  size_t index = 0;
  const bool are_last = has_filters_last(layer);
  for (float& weight : scaled.values<float>()) {
    const size_t position = weights.position_of(index++);
    weight *= factors[are_last ? position % gain.size() : position / depth];
  }
  layer.inputs[1] =
      editor.add_constant(display_name(layer) + "/weights", weights.with_stored(scaled));
  layer.inputs[2] = editor.add_constant(display_name(layer) + "/bias", bias);
  layer.outputs = {norm.outputs[0]};
  return layer;
}

void add_as_depthwise(Editor& editor, const SourceNode& norm, const TensorFacts& facts) {
  const Value x = facts.value(norm.inputs[0]);
  Tensor ones(DataType::float32, with_size(Shape(std::max(x.rank(), 3), 1), 0, x.dim(1)));
  std::ranges::fill(ones.values<float>(), 1);
  SourceNode layer{.name = display_name(norm),
                   .op = "Conv",
                   .opset = norm.opset,
                   .inputs = {norm.inputs[0]},
                   .attributes = {{"group", x.dim(1)}}};
  layer = folded(editor, std::move(layer), Weights(ones), norm, facts);
  if (x.rank() > 2) return editor.add(std::move(layer));
  // A convolution needs an axis after the channels.
  const std::string shape =
      editor.add_constant(layer.name + "/shape", Tensor::of({3}, Shape{0, 0, 1}));
  layer.inputs[0] =
      editor.add("Reshape", {norm.inputs[0], shape}, editor.fresh(layer.name + "/input"));
  const std::string result = layer.outputs[0] = editor.fresh(layer.name + "/output");
  editor.add(std::move(layer));
  editor.add("Flatten", {result}, norm.outputs[0]);
}

}  // namespace

void fold_batch_norms(SourceGraph& graph, const Options& options) {
  const TensorFacts facts(graph, options);
  std::multiset<std::string> reads;
  for (const TensorInfo& output : graph.outputs) reads.insert(output.name);
  for (const SourceNode& node : graph.nodes) {
    for (const std::string_view name : names_read(node)) reads.emplace(name);
  }
  Editor editor(graph);
  // By their outputs, where only one node reads that.
  FilterLayers filter_layers;
  for (SourceNode& node : editor.take_nodes()) {
    if (const auto layer = as_filter_layer(node, filter_layers, facts);
        layer && reads.count(node.outputs[0]) == 1)
      filter_layers[node.outputs[0]] = *layer;
    if (!has_fixed_statistics(node, facts)) {
      editor.add(std::move(node));
    } else if (const auto found = filter_layers.find(node.inputs[0]);
               found != filter_layers.end()) {
      const SourceNode& layer = found->second;
      editor.add(folded(editor, layer, facts.weights(layer.inputs[1]), node, facts));
    } else {
      add_as_depthwise(editor, node, facts);
    }
  }
  prune(graph);
}

}  // namespace runnel::quantiser
