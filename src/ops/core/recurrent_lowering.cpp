#include "ops/core/recurrent_lowering.h"

#include <algorithm>

#include "kernels/plain_row.h"
#include "ops/core/concat.h"
#include "ops/core/recurrent.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "ops/sparse/gates.h"

namespace runnel::ops {
namespace {

using kernels::RecurrentParams;

/// The steps of a reversed layer run backwards through the same memory.
View in_step_order(const View& view, bool reversed) {
  return reversed ? view.sliced(0, view.shape[0] - 1, view.shape[0], -1) : view;
}

/// [gates * units, depth] as [unit vector, depth, gate, lane, group of depth], for `count` of the
/// gates from `first`.
View pack_gates(Lowering& lowering, Value weights, int64_t units, int first, int count,
                int64_t group = 1) {
  const int64_t lanes = lowering.geometry().lanes;

  const int64_t vectors = divide_up(units, lanes);
  const int64_t depth = weights.rank() == 2 ? weights.dim(1) : 1;
  const int64_t groups = divide_up(depth, group);
  const Value gates =
      slice(reshape(weights, {weights.dim(0) / units, units, depth}), 0, first, count);
  const Value padded = pad(pad(gates, 1, 0, vectors * lanes - units), 2, 0, groups * group - depth);
  return lowering.arranged(reshape(padded, {count, vectors, lanes, groups, group}),
                           {1, 3, 0, 2, 4});
}

bool multiplies_bytes(const RecurrentInputs& in, const RecurrentParams& p) {
  return in.input.type() == DataType::int8 || p.row_room > 0;
}

/// Places each weight matrix, dense or sparse. Returns how many weights a row is multiplied by.
int64_t pack_matrices(Lowering& lowering, const RecurrentInputs& in, RecurrentParams& p,
                      std::vector<Operand>& operands) {
  const int gates = gate_count(p.equations.cell);
  const bool has_two_phases = p.equations.cell == Cell::gru;
  const GateMatrices matrices = {
      GateMatrix{in.input_weights, p.units, 0, gates, p.batch, p.block_steps},
      GateMatrix{in.recurrent_weights, p.units, 0, first_phase_gates(p.equations.cell), p.batch},
      has_two_phases ? GateMatrix{in.recurrent_weights, p.units, 2, 1, p.batch}
                     : GateMatrix{in.projection, p.hidden_size, 0, 1, p.batch}};
  const int group = multiplies_bytes(in, p) ? lowering.geometry().byte_group : 1;
  const auto sparse = choose_sparse_gates(lowering, matrices, in.input.type(), p.is_ragged);
  int64_t multiplied = 0;
  for (size_t i = 0; i < matrices.size(); ++i) {
    const auto& [weights, units, first, count, batch, steps] = matrices[i];
    Operand& operand = operands[RecurrentParams::input_weights + i];
    if (const std::optional<SparseChoice>& choice = sparse[i]) {
      operand = lowering.view(choice->packed());
      p.forms[i] = choice->form();
      p.sparse_room = std::max<int64_t>(p.sparse_room, choice->room());
      multiplied += choice->census().nonzeros;
    } else if (weights) {
      operand = pack_gates(lowering, weights, units, first, count, group);
      multiplied += count * units * weights.dim(1);
    }
  }
  return multiplied;
}

/// A step of so few units mostly waits for its gates. A short input's products then cost less in
/// that wait than ahead of it.
bool waits_on_gates(const RecurrentParams& p, const RecurrentInputs& in,
                    const kernels::Geometry& geometry) {
  constexpr int64_t most_vectors = 2, longest_input = 32;
  return kernels::is_plain_row(p) && !p.has_mask &&
         in.recurrent_weights.type() == DataType::float32 &&
         p.units <= most_vectors * geometry.lanes &&
         (!in.input_weights || p.input_size <= longest_input);
}

}  // namespace

Step layer_step(Lowering& lowering, Node& node, bool reversed, RecurrentParams& p,
                const RecurrentInputs& in) {
  const CellEquations& equations = p.equations;
  const Cell cell = equations.cell;
  const int gates = gate_count(cell);
  p.has_peepholes = static_cast<bool>(in.peepholes);
  p.has_projection = static_cast<bool>(in.projection);
  p.has_mask = static_cast<bool>(in.mask);
  p.has_attention = static_cast<bool>(in.attention);
  p.has_input_weights = static_cast<bool>(in.input_weights);
  p.has_sequence = lowering.is_used(node.output(0));
  p.standard = has_standard_gates(equations) && !p.has_peepholes && !p.has_attention;
  p.steps = in.input.dim(0);
  p.batch = in.input.dim(1);
  p.input_size = in.input.dim(2);
  p.units = in.recurrent_weights.dim(0) / gates;
  p.hidden_size = in.hidden.dim(1);
  const int64_t most_steps = divide_up(lowering.geometry().hoisted_rows, p.batch);
  p.block_steps = divide_up(p.steps, divide_up(p.steps, most_steps));

  std::vector<Operand> operands(RecurrentParams::operand_count);
  const auto place = [&](int operand, const View& view, std::span<kernels::Index> strides) {
    operands[operand] = view;
    std::copy_n(view.strides.begin(), strides.size(), strides.begin());
  };
  const auto pack = [&](int operand, Value vectors, int first, int count) {
    operands[operand] = pack_gates(lowering, vectors, p.units, first, count);
  };
  const auto state_stride = [&](int which) { return std::span(p.state_stride).subspan(which, 1); };

  if (in.mask)
    place(RecurrentParams::mask, in_step_order(lowering.view(in.mask), reversed), p.mask_stride);
  p.is_ragged = p.batch > 1 && p.mask_stride[1] != 0;
  const int64_t multiplied = pack_matrices(lowering, in, p, operands);
  if (waits_on_gates(p, in, lowering.geometry())) p.block_steps = 1;
  if (in.attention) {
    place(RecurrentParams::attention, in_step_order(lowering.view(in.attention), reversed),
          p.attention_stride);
  }
  // Bytes are read a group at a time, and rows that are copied a vector at a time.
  const bool takes_any_strides = !multiplies_bytes(in, p) && in.input_weights && !p.is_ragged &&
                                 p.forms[0] == kernels::SparseForm::dense;
  const View input = takes_any_strides ? lowering.view(in.input) : lowering.contiguous(in.input, 2);
  place(RecurrentParams::input, in_step_order(input, reversed), p.input_stride);

  pack(RecurrentParams::bias, in.bias, 0, gates);
  if (in.candidate_bias) pack(RecurrentParams::cell_constants, in.candidate_bias, 0, 1);
  if (in.peepholes) pack(RecurrentParams::cell_constants, in.peepholes, 0, 3);
  place(RecurrentParams::first_hidden, lowering.contiguous(in.hidden, 1), state_stride(0));
  if (in.cell) place(RecurrentParams::first_cell, lowering.contiguous(in.cell, 1), state_stride(1));

  const int64_t workspace = kernels::recurrent_workspace(p, lowering.geometry().lanes).size;
  operands[RecurrentParams::workspace] = lowering.temporary(DataType::float32, {workspace});
  View result = lowering.allocate(node.output(1), {0, 1}, 1);
  place(RecurrentParams::last_hidden, result, state_stride(2));
  if (in.cell)
    place(RecurrentParams::last_cell, lowering.allocate(node.output(2), {0, 1}, 1),
          state_stride(3));
  if (p.has_sequence) {
    result = lowering.allocate(node.output(0), {0, 1, 2}, 1);
    place(RecurrentParams::sequence, in_step_order(result, reversed), p.sequence_stride);
  }
  // The final state is written when everything else has been read.
  constexpr uint32_t inputs = (1U << RecurrentParams::workspace) - 1;
  operands[RecurrentParams::last_hidden].may_overwrite =
      operands[RecurrentParams::last_cell].may_overwrite = inputs;
  const int64_t macs = p.steps * p.batch * multiplied;
  return {.operands = std::move(operands), .result = {result.type, result.shape}, .macs = macs};
}

void place_scaling(Lowering& lowering, const RecurrentParams& p, const Scaling& scaling,
                   Step& step) {
  const int gates = gate_count(p.equations.cell);
  const int first_phase = first_phase_gates(p.equations.cell);
  if (scaling.of_input) {
    step.operands[RecurrentParams::input_scaling] =
        pack_gates(lowering, scaling.of_input, p.units, 0, gates);
  }
  step.operands[RecurrentParams::recurrent_scaling] =
      pack_gates(lowering, scaling.of_state, p.units, 0, first_phase);
  Operand& second = step.operands[RecurrentParams::second_scaling];
  if (first_phase < gates) second = pack_gates(lowering, scaling.of_state, p.units, first_phase, 1);
  if (scaling.of_projection)
    second = pack_gates(lowering, scaling.of_projection, p.hidden_size, 0, 1);
}

}  // namespace runnel::ops
