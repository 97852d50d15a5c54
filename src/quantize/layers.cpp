#include "quantize/layers.h"

#include <algorithm>

#include "formats/cell_metadata.h"
#include "graph/text.h"

namespace runnel::quantiser {
namespace {

Names activations_among(const Names& names, const TensorFacts& facts) {
  Names found;
  std::ranges::copy_if(names, std::back_inserter(found),
                       [&](const std::string& name) { return facts.is_activation(name); });
  return found;
}

bool is_elementwise(const SourceNode& node) {
  static const std::vector<std::string_view> ops = split_text(
      "Abs Add And Atan Ceil Celu Clip Cos Div Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual "
      "HardSigmoid HardSwish LeakyRelu Less LessOrEqual Log Max Min Mish Mul Neg Not Or Pow PRelu "
      "Reciprocal Relu Round Selu Sigmoid Sign Sin Softplus Softsign Sqrt Sub Swish Tan Tanh "
      "ThresholdedRelu Where",
      ' ');
  return is_standard(node) && std::ranges::contains(ops, node.op);
}

bool has_default_activations(const SourceNode& node) {
  const Names defaults = node.op == "RNN"   ? Names{"tanh"}
                         : node.op == "GRU" ? Names{"sigmoid", "tanh"}
                                            : Names{"sigmoid", "tanh", "tanh"};
  size_t index = 0;
  return std::ranges::all_of(
      attribute_or(node, "activations", Names{}), [&](const std::string& name) {
        return equal_ignoring_case(defaults[index++ % defaults.size()], name);
      });
}

std::string why_cell_is_float(const SourceNode& node, const TensorFacts& facts) {
  constexpr size_t bias = 3, peepholes = 7;
  for (size_t index = 1; index <= bias; ++index) {
    const std::string& name = name_at(node.inputs, index);
    if (!name.empty() && !facts.is_weight(name)) return "its weights are not constant";
  }
  if (!name_at(node.inputs, peepholes).empty()) return "integer cells have no peepholes";
  if (node.attributes.contains("clip")) return "integer cells have no clip";
  if (attribute_or<int64_t>(node, "input_forget", 0) != 0)
    return "integer cells have no input_forget";
  return has_default_activations(node) ? "" : "integer cells have only the default activations";
}

/// Of a product's operand `input`, which has this rank.
std::optional<int> channel_axis(const SourceNode& node, size_t input, int rank) {
  if (node.op == "Conv") return 0;
  if (node.op == "ConvTranspose") return 1;
  if (rank < 2 || node.op == "Einsum") return {};
  const bool is_transposed = attribute_or<int64_t>(node, input == 0 ? "transA" : "transB", 0) != 0;
  return (input == 0) == is_transposed ? rank - 1 : rank - 2;
}

class Grouper {
 public:
  Grouper(const SourceGraph& graph, const TensorFacts& facts) : nodes_(graph.nodes), facts_(facts) {
    for (const TensorInfo& output : graph.outputs) cuts_.insert(output.name);
    for (size_t index = 0; index < nodes_.size(); ++index) {
      if (reads_only_shape(nodes_[index])) continue;
      for (const std::string_view name : names_read(nodes_[index])) readers_[name].push_back(index);
    }
  }

  /// A chain is first taken to run as far as it can, then cut where its tensors are seen outside.
  Layers layers() {
    for (;;) {
      const size_t known_cuts = cuts_.size();
      group();
      for (const auto& [tensor, layer] : chains_) {
        const auto is_outside = [&, layer = layer](size_t reader) {
          return !std::ranges::contains(layers_[layer].nodes, reader);
        };
        if (readers_[tensor].empty() || std::ranges::any_of(readers_[tensor], is_outside))
          cuts_.emplace(tensor);
      }
      if (cuts_.size() == known_cuts) break;
    }
    std::erase_if(layers_, [](const LayerGroup& layer) { return layer.nodes.empty(); });
    return std::move(layers_);
  }

 private:
  void group() {
    layers_.clear();
    chains_.clear();
    std::set<size_t> fused;
    for (size_t index = 0; index < nodes_.size(); ++index) {
      const SourceNode& node = nodes_[index];
      if (fused.contains(index) || join_chain(index) || !computes_on_floats(node)) continue;
      LayerGroup& layer = layers_.emplace_back(layer_at(index));
      if (layer.kind == LayerKind::product) fuse_next(layer, &Grouper::is_bias);
      const bool can_clamp = layer.kind == LayerKind::product || layer.kind == LayerKind::pairwise;
      while (can_clamp && fuse_next(layer, &Grouper::is_clamp)) {
      }
      fused.insert(layer.nodes.begin(), layer.nodes.end());
    }
  }

  bool computes_on_floats(const SourceNode& node) const {
    if (reads_only_shape(node) || !moved_inputs(node, facts_).empty()) return false;
    const auto is_real = [&](std::string_view name) {
      const Value value = facts_.value(name);
      return value && is_floating(value.type()) && !value.is_constant() && value.size() > 0;
    };
    return std::ranges::any_of(node.outputs, is_real) || std::ranges::any_of(node.inputs, is_real);
  }

  bool is_scalar(const std::string& name) const {
    const Value value = facts_.value(name);
    return name.empty() || (value && value.is_constant() && value.size() == 1);
  }

  /// Starts or extends a table, if the node is a function of one tensor.
  bool join_chain(size_t index) {
    const SourceNode& node = nodes_[index];
    const std::string& output = node.outputs[0];
    if (!is_elementwise(node)) return false;
    // A comparison may lie inside a table, but cannot end one.
    const bool is_test = facts_.value(output) && facts_.value(output).type() == DataType::boolean;
    if (!facts_.is_activation(output) && (!is_test || cuts_.contains(output))) return false;
    NameSet roots;
    std::set<size_t> joined;
    for (const std::string& input : node.inputs) {
      if (const auto chain = chains_.find(input); chain != chains_.end()) {
        roots.insert(layers_[chain->second].inputs[0]);
        joined.insert(chain->second);
      } else if (facts_.is_activation(input)) {
        roots.insert(input);
      } else if (!is_scalar(input)) {
        return false;
      }
    }
    if (roots.size() != 1) return false;
    if (joined.empty()) {
      joined.insert(layers_.size());
      layers_.push_back({.kind = LayerKind::table, .inputs = {*roots.begin()}});
    }
    const size_t table = merge_chains(joined);
    layers_[table].nodes.push_back(index);
    if (cuts_.contains(output)) {
      layers_[table].outputs.push_back(output);
    } else {
      chains_[output] = table;
    }
    return true;
  }

  /// Into the earliest, which it returns. The others are left empty.
  size_t merge_chains(const std::set<size_t>& tables) {
    const size_t first = *tables.begin();
    for (const size_t table : tables) {
      if (table == first) continue;
      const LayerGroup merged = std::exchange(layers_[table], {});
      std::ranges::copy(merged.nodes, std::back_inserter(layers_[first].nodes));
      std::ranges::copy(merged.outputs, std::back_inserter(layers_[first].outputs));
      for (auto& [tensor, owner] : chains_) {
        if (owner == table) owner = first;
      }
    }
    return first;
  }

  LayerGroup layer_at(size_t index) const {
    const SourceNode& node = nodes_[index];
    LayerGroup layer{.nodes = {index},
                     .inputs = activations_among(node.inputs, facts_),
                     .outputs = activations_among(node.outputs, facts_)};
    const bool is_of_one =
        layer.inputs == Names{name_at(node.inputs, 0)} && layer.outputs == Names{node.outputs[0]};
    if (is_any_of(node, {"Gather"}) && facts_.is_weight(node.inputs[0])) {
      layer.kind = LayerKind::lookup;
    } else if (layer.inputs.empty() && layer.outputs.empty()) {
      layer.why_float = "only float32 is quantised";
    } else if (is_any_of(node, {"RNN", "GRU", "LSTM"}) && facts_.is_activation(node.inputs[0])) {
      constexpr int row_axis = 1;
      layer = {LayerKind::recurrent,
               {index},
               {node.inputs[0]},
               activations_among({node.outputs[0]}, facts_),
               {{1, row_axis}, {2, row_axis}},
               why_cell_is_float(node, facts_)};
    } else if (is_any_of(node, {"Conv", "ConvTranspose", "Einsum", "Gemm", "MatMul"}) &&
               node.inputs.size() > 1) {
      describe_product(layer, node);
    } else if ((is_any_of(node, {"Add", "Sub", "Mul"}) && !layer.outputs.empty()) ||
               (is_any_of(node, {"Div"}) && is_of_one)) {
      layer.kind = LayerKind::pairwise;
    } else if (is_of_one &&
               is_any_of(node, {"MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "Resize"})) {
      layer.kind = LayerKind::selection;
    } else if (is_of_one && is_any_of(node, {"AveragePool", "GlobalAveragePool", "ReduceMean",
                                             "ReduceSum", "Softmax"})) {
      layer.kind = LayerKind::summary;
    } else {
      layer.why_float = bodies_of(node).empty()
                            ? "it has no integer kernel"
                            : "the bodies of loops and run-time branches are not quantised";
    }
    return layer;
  }

  void describe_product(LayerGroup& layer, const SourceNode& node) const {
    layer.kind = LayerKind::product;
    for (size_t input = 0; input < 2; ++input) {
      const std::string& name = node.inputs[input];
      if (facts_.is_weight(name)) {
        const bool is_signal = input == 0 && node.op.starts_with("Conv");
        layer.weights.push_back(
            {input,
             is_signal ? std::nullopt : channel_axis(node, input, facts_.value(name).rank())});
      }
    }
    if (layer.weights.size() != 1)
      layer.why_float = "the integer kernel needs one operand to be constant";
    if (facts_.is_activation(name_at(node.inputs, 2))) layer.why_float = "its bias is not constant";
  }

  bool is_bias(const SourceNode& node, const std::string& sums) const {
    if (!is_any_of(node, {"Add"})) return false;
    const std::string& other = node.inputs[node.inputs[0] == sums ? 1 : 0];
    if (!facts_.is_weight(other)) return false;
    return std::ranges::count_if(facts_.value(other).shape(),
                                 [](int64_t size) { return size > 1; }) <= 1 &&
           facts_.value(node.outputs[0]).size() == facts_.value(sums).size();
  }

  bool is_clamp(const SourceNode& node, const std::string& sums) const {
    return is_any_of(node, {"Relu", "Clip", "Max", "Min"}) && node.inputs[0] == sums &&
           std::all_of(node.inputs.begin() + 1, node.inputs.end(),
                       [&](const std::string& bound) { return is_scalar(bound); });
  }

  using Test = bool (Grouper::*)(const SourceNode&, const std::string&) const;

  /// Takes in the next node if `accepts` does, with any reshapes on the way to it.
  bool fuse_next(LayerGroup& layer, Test accepts) {
    std::vector<size_t> nodes = layer.nodes;
    for (;;) {
      const std::string& result = nodes_[nodes.back()].outputs[0];
      if (cuts_.contains(result) || readers_[result].size() != 1) return false;
      const SourceNode& next = nodes_[nodes.emplace_back(readers_[result][0])];
      if ((this->*accepts)(next, result)) break;
      if (!is_any_of(next, {"Identity", "Reshape", "Squeeze", "Transpose", "Unsqueeze"}))
        return false;
    }
    layer.outputs = activations_among(nodes_[nodes.back()].outputs, facts_);
    layer.nodes = std::move(nodes);
    return true;
  }

  const std::vector<SourceNode>& nodes_;
  const TensorFacts& facts_;
  std::map<std::string_view, std::vector<size_t>> readers_;
  /// Tensors that must not lie inside a layer.
  NameSet cuts_;
  Layers layers_;
  /// The tensors inside tables, each with its layer.
  std::map<std::string_view, size_t> chains_;
};

}  // namespace

bool reads_only_shape(const SourceNode& node) { return is_any_of(node, {"Shape", "Size"}); }

bool only_moves(const SourceNode& node) {
  return is_any_of(
      node, {"Cast", "Concat", "DepthToSpace", "Dropout", "Expand", "Flatten", "Gather",
             "GatherElements", "GatherND", "Identity", "Pad", "Reshape", "Slice", "SpaceToDepth",
             "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"});
}

Names moved_inputs(const SourceNode& node, const TensorFacts& facts) {
  if (!only_moves(node) || activations_among(node.outputs, facts).empty()) return {};
  return activations_among(node.inputs, facts);
}

Layers find_layers(const SourceGraph& graph, const TensorFacts& facts) {
  return Grouper(graph, facts).layers();
}

void skip_isolated_layers(Layers& layers, const SourceGraph& graph, const TensorFacts& facts) {
  NameSet reached;
  for (const TensorInfo& input : graph.inputs) reached.insert(input.name);
  const auto is_reached = [&](const Names& names) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return reached.contains(name); });
  };
  auto layer = layers.begin();
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const SourceNode& node = graph.nodes[index];
    if (is_reached(moved_inputs(node, facts)))
      reached.insert(node.outputs.begin(), node.outputs.end());
    if (layer == layers.end() || layer->nodes[0] != index) continue;
    const bool has_weights = !layer->weights.empty() || layer->kind == LayerKind::lookup;
    if (layer->is_integer() && !has_weights && !is_reached(layer->inputs)) {
      layer->why_float = "it has no weights, and follows layers in float";
    }
    if (layer->is_integer()) {
      reached.insert(layer->outputs.begin(), layer->outputs.end());
      reached.insert(node.outputs.begin(), node.outputs.end());
    }
    ++layer;
  }
}

}  // namespace runnel::quantiser
