// Recognises one step of a recurrent cell.
#pragma once

#include <optional>
#include <vector>

#include "compiler/cells/algebra.h"

namespace runnel::cells {

struct CellStep {
  kernels::CellEquations equations;
  /// The input of each gate, in ONNX's order. A gate that only multiplies a zero state is missing.
  std::vector<std::optional<Affine>> gates;
  /// What a linear-before-reset GRU's reset gate multiplies.
  std::optional<Affine> candidate_state;
  /// The previous state where the equations show it: a GRU's hidden state or an LSTM's cell state.
  /// Missing if it is zero. The other cells' hidden state is the input of one of their terms.
  std::optional<Piece> previous;
  Value hidden;
  /// The new cell state. Missing from an LSTM step whose mask holds only the hidden state.
  Value cell;
  /// Where this is false, `hidden` is `held`, which must then be the previous hidden state.
  Value mask;
  Piece held;

  bool is_lstm() const { return equations.cell == kernels::Cell::lstm; }
};

/// The step whose new hidden state is `value`, if there is one.
std::optional<CellStep> match_step(Value value, const UseCounts& uses);

}  // namespace runnel::cells
