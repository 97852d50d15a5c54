// Groups a graph's float nodes into layers. A layer becomes one integer kernel, so nothing inside
// it is rounded, or it stays in float as a whole.
#pragma once

#include <string>
#include <vector>

#include "formats/cell_metadata.h"
#include "quantize/tensor_facts.h"

namespace runnel::quantiser {

enum class LayerKind {
  /// A matrix product or convolution, with its bias and clamp.
  product,
  recurrent,
  /// Rows of an embedding.
  lookup,
  /// A chain of functions of one tensor's elements.
  table,
  /// A sum or product of two tensors, with its clamp.
  pairwise,
  /// Its outputs are among its inputs or between them, so they share a scale.
  selection,
  /// An average or a softmax.
  summary,
  other,
};

struct WeightInput {
  size_t input;
  /// The axis of the output channels, or none if one scale serves all.
  std::optional<int> axis;
};

struct LayerGroup {
  LayerKind kind = LayerKind::other;
  /// Positions in the graph. The first gives the layer its name.
  std::vector<size_t> nodes;
  /// Activations. A recurrent layer's state is not among them.
  Names inputs, outputs;
  /// Of the first node.
  std::vector<WeightInput> weights;
  /// Empty if the layer is to be quantised.
  std::string why_float;
  /// Of a recurrent layer. Only an LSTM uses them.
  int cell_bits = onnx::max_cell_bits;

  bool is_integer() const { return why_float.empty(); }
};

using Layers = std::vector<LayerGroup>;

/// In the graph's order. Nodes that only move elements belong to no layer.
Layers find_layers(const SourceGraph& graph, const TensorFacts& facts);

/// Whether the operator rearranges elements. A Cast counts, since it may change nothing.
bool only_moves(const SourceNode& node);
/// The activations whose elements a node only rearranges. Empty for any other node.
Names moved_inputs(const SourceNode& node, const TensorFacts& facts);
bool reads_only_shape(const SourceNode& node);

/// Keeps in float the layers without weights that no integers reach: they would only add noise.
void skip_isolated_layers(Layers& layers, const SourceGraph& graph, const TensorFacts& facts);

}  // namespace runnel::quantiser
