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

/// Whether the layer's output channels lie along the first axis of constant weights.
bool has_filters(const SourceNode& layer, const TensorFacts& facts) {
  const bool is_dense = is_any_of(layer, {"Gemm"}) &&
                        attribute_or<int64_t>(layer, "transB", 0) != 0 &&
                        attribute_or(layer, "beta", 1.0f) == 1;
  if ((!is_dense && !is_any_of(layer, {"Conv"})) || !facts.is_weight(layer.inputs[1])) return false;
  const std::string& bias = name_at(layer.inputs, 2);
  return bias.empty() || is_per_channel(bias, facts.value(layer.inputs[1]).dim(0), facts);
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
  for (float& weight : scaled.values<float>())
    weight *= factors[weights.position_of(index++) / depth];
  layer.inputs[1] =
      editor.add_constant(display_name(layer) + "/weights", weights.with_stored(scaled));
  layer.inputs[2] = editor.add_constant(display_name(layer) + "/bias", bias);
  layer.outputs = {norm.outputs[0]};
  return layer;
}

SourceNode as_depthwise(Editor& editor, const SourceNode& norm, const TensorFacts& facts) {
  const Value x = facts.value(norm.inputs[0]);
  Tensor ones(DataType::float32, with_size(Shape(x.rank(), 1), 0, x.dim(1)));
  std::ranges::fill(ones.values<float>(), 1);
  SourceNode layer{.name = display_name(norm),
                   .op = "Conv",
                   .opset = norm.opset,
                   .inputs = {norm.inputs[0]},
                   .attributes = {{"group", x.dim(1)}}};
  return folded(editor, std::move(layer), Weights(ones), norm, facts);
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
  std::map<std::string, const SourceNode*> filter_layers;
  for (SourceNode& node : graph.nodes) {
    if (has_filters(node, facts)) filter_layers[node.outputs[0]] = &node;
    if (!has_fixed_statistics(node, facts)) continue;
    const SourceNode* layer = filter_layers[node.inputs[0]];
    if (layer != nullptr && reads.count(node.inputs[0]) == 1) {
      node = folded(editor, *layer, facts.weights(layer->inputs[1]), node, facts);
    } else if (facts.value(node.inputs[0]).rank() > 2) {
      node = as_depthwise(editor, node, facts);
    }
  }
  prune(graph);
}

}  // namespace runnel::quantiser
