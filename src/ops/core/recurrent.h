#pragma once

#include "graph/graph.h"
#include "kernels/params/recurrent.h"

namespace runnel::ops {

using kernels::Cell;
using kernels::CellEquations;
using kernels::gate_count;

/// A plain GRU multiplies for its candidate only once its two other gates are known.
constexpr int first_phase_gates(Cell cell) { return cell == Cell::gru ? 2 : gate_count(cell); }

/// Sigmoid gates and tanh, with no clip or coupling, and ONNX's update gate.
inline bool has_standard_gates(const CellEquations& equations) {
  using enum kernels::ActivationKind;
  return equations.gate.kind == sigmoid && equations.candidate.kind == tanh &&
         equations.output.kind == tanh && equations.clip == 0 && !equations.input_forget &&
         !equations.update_takes_candidate;
}

/// Float32. The hidden size equals the number of units unless there is a projection.
struct RecurrentInputs {
  Value input;              ///< [steps, batch, features]
  Value input_weights;      ///< [gates * units, features]. Null if `input` is that product.
  Value recurrent_weights;  ///< [gates * units, hidden]
  Value bias;               ///< [gates * units]: every bias that is not multiplied by a gate
  Value hidden;             ///< [batch, hidden]
  Value cell;               ///< LSTM: [batch, units]
  Value candidate_bias;     ///< Linear-before-reset GRU: [units], inside the reset gate's product
  Value peepholes;          ///< Optional, LSTM: [3 * units], in the order i, o, f
  Value projection;         ///< Optional, LSTM: [hidden, units]
  Value mask;               ///< Optional: bool [steps, batch]. Where false, the state is held.
  Value attention;  ///< Optional, GRU: [steps, batch]. One minus this scales the update gate.

  static RecurrentInputs from(const Values& values);
  Values values() const;
  /// In the order of RecurrentOutputs.
  std::vector<TensorType> result_types(DataType of_sequence, DataType of_state) const;
};

struct RecurrentOutputs {
  Value sequence;  ///< [steps, batch, hidden]: the hidden state after each step
  Value hidden;
  Value cell;  ///< LSTM only
};

/// One layer in one direction. A reversed layer starts at the last step, and its sequence lines up
/// with its input.
RecurrentOutputs recurrent(const CellEquations& equations, bool reversed,
                           const RecurrentInputs& inputs);

struct Recurrent final : Op {
  Recurrent(const CellEquations& cell, bool backwards) : equations(cell), reversed(backwards) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  CellEquations equations;
  bool reversed;
};

}  // namespace runnel::ops
