// What steps have in common when they belong to one recurrent layer.
#pragma once

#include <optional>
#include <vector>

#include "compiler/cells/match.h"

namespace runnel::cells {

struct GateWeights {
  /// One block for each of the step's inputs.
  std::vector<Block> inputs;
  Block state;
  std::vector<float> bias;
  bool operator==(const GateWeights&) const = default;
};

struct Layer {
  kernels::CellEquations equations;
  std::vector<GateWeights> gates;
  std::vector<float> candidate_bias;
  bool is_masked = false;
  std::optional<Block> projection;
  bool operator==(const Layer&) const = default;
};

/// A step read as the layer's weights applied to some inputs and a previous hidden state.
struct Reading {
  Layer layer;
  std::vector<Piece> inputs;
  Piece hidden;
};

/// Empty unless every gate reads `hidden` and the same other inputs.
std::optional<Reading> read_step(const CellStep& step, const Piece& hidden);

/// The step's inputs, if it is what `layer` computes from a zero state: an exporter folds that
/// step's recurrent products away.
std::optional<std::vector<Piece>> read_first_step(const CellStep& step, const Layer& layer);

}  // namespace runnel::cells
