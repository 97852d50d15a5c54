#ifndef RUNNEL_KERNELS_PARAMS_RECURRENT_H
#define RUNNEL_KERNELS_PARAMS_RECURRENT_H

#include "base.h"
#include "sparse.h"

namespace runnel::kernels {

struct Activation {
  ActivationKind kind = ActivationKind::tanh;
  float alpha = 0;
  float beta = 0;
  RUNNEL_FIELDS(kind, alpha, beta)
};

/// What decides a cell's equations, besides its weights.
struct CellEquations {
  Cell cell = Cell::rnn;
  /// ONNX's f, for the gates of a GRU or LSTM.
  Activation gate = {ActivationKind::sigmoid};
  /// ONNX's g, and the f of an RNN.
  Activation candidate = {ActivationKind::tanh};
  /// ONNX's h, for an LSTM's cell state.
  Activation output = {ActivationKind::tanh};
  /// Bounds the input of each gate and of the candidate; 0 for none.
  float clip = 0;
  /// Bounds an LSTM's cell state, as TFLite does; 0 for none.
  float cell_clip = 0;
  /// An LSTM's forget gate is one minus its input gate.
  bool input_forget = false;
  /// In integers, an LSTM's cell state has this many fraction bits. Negative to run in floats.
  int cell_bits = -1;
  /// In integers, a gate's sum is cut to 16 bits after each of its two products, as TFLite does.
  bool saturates = false;
  /// A GRU's update gate is the candidate's share of the new state. In ONNX it is the old state's.
  bool update_takes_candidate = false;
  RUNNEL_FIELDS(cell, gate, candidate, output, clip, cell_clip, input_forget, cell_bits, saturates,
                update_takes_candidate)
};

/// The fields that the parameters of every number format start with, and then these.
#define RUNNEL_LAYER_FIELDS(...)                                                             \
  RUNNEL_FIELDS(equations, standard, has_peepholes, has_projection, has_mask, has_sequence,  \
                has_attention, has_input_weights, is_ragged, steps, block_steps, batch,      \
                input_size, units, hidden_size, input_stride, mask_stride, attention_stride, \
                sequence_stride, state_stride, __VA_ARGS__)

/// Weights are packed as [unit vector][depth][gate][lane], so that one tile holds every gate of the
/// same hidden units.
struct RecurrentParams {
  enum Operand {
    input,
    input_weights,
    recurrent_weights,
    /// The recurrent weights of a plain GRU's candidate, or an LSTM's projection.
    second_weights,
    bias,
    /// The recurrent bias of a linear-before-reset candidate, or an LSTM's peepholes.
    cell_constants,
    mask,
    attention,
    first_hidden,
    first_cell,
    /// For each of the three weight matrices, unless they are float32. In integers it is
    /// [unit vector][start, multiplier][gate][lane].
    input_scaling,
    recurrent_scaling,
    second_scaling,
    /// No buffer: the engine points it at a byte that counts its runs.
    runs,
    workspace,
    sequence,
    last_hidden,
    last_cell,
    operand_count
  };

  CellEquations equations;
  /// Sigmoid and tanh with no clip, peephole, coupling or attention: the gates that run in
  /// registers.
  bool standard = true;
  bool has_peepholes = false;
  bool has_projection = false;
  bool has_mask = false;
  bool has_sequence = true;
  bool has_attention = false;
  /// False when the input is each gate's product already.
  bool has_input_weights = true;
  /// The mask differs from row to row, and the rows that it leaves out are skipped.
  bool is_ragged = false;
  Index steps = 0;
  /// Input products are computed for this many steps at a time.
  Index block_steps = 0;
  Index batch = 0;
  Index input_size = 0;
  Index units = 0;
  /// The width of the hidden state: `units`, unless it is projected.
  Index hidden_size = 0;
  /// Between steps, batch rows and features. A reversed layer has negative step strides.
  Index input_stride[3] = {};
  Index mask_stride[2] = {};
  Index attention_stride[2] = {};
  Index sequence_stride[2] = {};
  /// Between batch rows of first_hidden, first_cell, last_hidden and last_cell.
  Index state_stride[4] = {};
  /// Of each of the three weight matrices.
  SparseForm forms[3] = {};
  /// Words of the workspace for each row of a product, which a number format may ask for.
  Index row_room = 0;
  /// Words there for the staged inputs of sparse weights.
  Index sparse_room = 0;
  RUNNEL_LAYER_FIELDS(forms, row_room, sparse_room)

  /// A Teammate follows the operands. A bundle has no threads, so this is not one of its fields.
  bool shares_units = false;
};

/// Weights in float16 or int8. Each has a float scale, packed as [unit vector][gate][lane].
struct RecurrentF16Params : RecurrentParams {};
struct RecurrentInt8Params : RecurrentParams {};
/// The same int8 weights, in groups as an integer layer has them.
struct RecurrentDigitsParams : RecurrentParams {
  /// The bytes that each float becomes.
  static constexpr int digits = 3;
  /// So that no sum of byte products overflows.
  static constexpr Index most_depth = (1 << 17) - 1;
};

/// Int8 input, weights and sequence, and int16 states. A gate's sum has 12 fraction bits, and gates
/// and the hidden state have 15.
struct IntegerRecurrentParams : RecurrentParams {
  static constexpr int sum_bits = 12;

  /// Sums are shifted left by this much before their multiplier, which is under 1.
  int sum_shift = 0;
  /// From the hidden state to the int8 copy that is multiplied and output.
  int32_t hidden_multiplier = 0;
  int32_t hidden_zero_point = 0;
  /// The largest magnitude of the cell state.
  int32_t cell_limit = INT16_MAX;
  RUNNEL_LAYER_FIELDS(forms, row_room, sparse_room, sum_shift, hidden_multiplier, hidden_zero_point,
                      cell_limit)
};

namespace {

constexpr int gate_count(Cell cell) { return cell == Cell::rnn ? 1 : cell == Cell::lstm ? 4 : 3; }

/// A row of digits: a vector of header, and a byte for each float.
constexpr Index digit_row_words(Index depth, Index lanes) {
  return (1 + (depth + 4 * lanes - 1) / (4 * lanes)) * lanes;
}

/// Where each part of the workspace starts, in 4-byte words. The hidden state is at 0.
struct RecurrentWorkspace {
  Index next_hidden, cell, second_input, narrowed, hoisted, row_order, gathered, room, size;
};

template <class Params>
constexpr RecurrentWorkspace recurrent_workspace(const Params& p, Index lanes) {
  const Cell kind = p.equations.cell;
  const Index hidden = p.batch * ((p.hidden_size + lanes - 1) / lanes * lanes);
  const Index units = p.batch * ((p.units + lanes - 1) / lanes * lanes);
  const Index second_input = 2 * hidden + (kind == Cell::lstm || kind == Cell::gru ? units : 0);
  const Index narrowed = second_input + (kind == Cell::gru || p.has_projection ? units : 0);
  const Index hoisted =
      narrowed + (p.equations.cell_bits < 0 ? 0 : (hidden / lanes + 3) / 4 * lanes);
  const Index row_order = hoisted + p.block_steps * gate_count(kind) * units;
  const Index gathered = row_order + (p.is_ragged ? 2 * p.batch : 0);
  const Index inputs = p.is_ragged && p.has_input_weights ? p.block_steps * p.batch : 0;
  const Index input_words = p.equations.cell_bits < 0 ? p.input_size : (p.input_size + 3) / 4;
  const Index room = (gathered + inputs * input_words + lanes - 1) / lanes * lanes;
  const Index size = room + p.block_steps * p.batch * p.row_room + p.sparse_room;
  return {hidden, 2 * hidden, second_input, narrowed, hoisted, row_order, gathered, room, size};
}

}  // namespace
}  // namespace runnel::kernels

#endif
