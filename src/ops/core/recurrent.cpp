#include "ops/core/recurrent.h"

#include <algorithm>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

using kernels::ActivationKind;
using kernels::RecurrentParams;

void check_shape(const char* name, Value value, const Shape& shape,
                 DataType type = DataType::float32) {
  if (!value) fail("the layer has no {}", name);
  if (value.type() != type)
    unsupported("a recurrent layer whose {} is {}", name, name_of(value.type()));
  if (value.shape() != shape) {
    fail("the {} has shape {}, but the layer needs {}", name, to_string(value.shape()),
         to_string(shape));
  }
}

int64_t units_of(Cell cell, const RecurrentInputs& in) {
  return in.recurrent_weights.dim(0) / gate_count(cell);
}

/// [gates * units, depth] as [unit vector, depth, gate, lane], for `count` of the gates from
/// `first`.
View pack_gates(Lowering& lowering, Value weights, int64_t units, int first, int count) {
  const int64_t lanes = lowering.geometry().lanes;
  const int64_t vectors = divide_up(units, lanes);
  const int64_t depth = weights.rank() == 2 ? weights.dim(1) : 1;
  const Value gates =
      slice(reshape(weights, {weights.dim(0) / units, units, depth}), 0, first, count);
  const Value padded = pad(gates, 1, 0, vectors * lanes - units);
  return lowering.arranged(reshape(padded, {count, vectors, lanes, depth}), {1, 3, 0, 2});
}

std::string describe(const kernels::Activation& activation) {
  return fmt::format("{}({},{})", static_cast<int>(activation.kind), activation.alpha,
                     activation.beta);
}

/// The steps of a reversed layer run backwards through the same memory.
View in_step_order(const View& view, bool reversed) {
  return reversed ? view.sliced(0, view.shape[0] - 1, view.shape[0], -1) : view;
}

}  // namespace

RecurrentInputs RecurrentInputs::from(const Values& v) {
  return {v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9]};
}

Values RecurrentInputs::values() const {
  return {input, input_weights,  recurrent_weights, bias,       hidden,
          cell,  candidate_bias, peepholes,         projection, mask};
}

RecurrentOutputs recurrent(const CellEquations& equations, bool reversed,
                           const RecurrentInputs& in) {
  if (in.input.rank() != 3 || in.recurrent_weights.rank() != 2 ||
      in.recurrent_weights.size() == 0) {
    fail("input {} and recurrent weights {} do not make a recurrent layer",
         to_string(in.input.shape()), to_string(in.recurrent_weights.shape()));
  }
  const int64_t steps = in.input.dim(0);
  const int64_t batch = in.input.dim(1);
  const int64_t units = units_of(equations.cell, in);
  const int64_t hidden = in.projection ? in.recurrent_weights.dim(1) : units;
  const int64_t rows = gate_count(equations.cell) * units;
  const bool is_lstm = equations.cell == Cell::lstm;
  check_shape("input", in.input, in.input.shape());
  check_shape("recurrent weight matrix", in.recurrent_weights, {rows, hidden});
  check_shape("input weight matrix", in.input_weights, {rows, in.input.dim(2)});
  check_shape("bias", in.bias, {rows});
  check_shape("initial hidden state", in.hidden, {batch, hidden});
  if (is_lstm) check_shape("initial cell state", in.cell, {batch, units});
  if (equations.cell == Cell::gru_linear_before_reset)
    check_shape("candidate bias", in.candidate_bias, {units});
  if (in.peepholes) check_shape("peephole vector", in.peepholes, {3 * units});
  if (in.projection) check_shape("projection", in.projection, {hidden, units});
  if (in.mask) check_shape("mask", in.mask, {steps, batch}, DataType::boolean);

  std::vector<TensorType> types = {{DataType::float32, {steps, batch, hidden}},
                                   {DataType::float32, {batch, hidden}}};
  if (steps * batch == 0)
    return {filled(in.input.graph(), DataType::float32, types[0].shape, 0), in.hidden, in.cell};
  if (is_lstm) types.push_back({DataType::float32, {batch, units}});
  const Values results =
      emit_all(std::make_shared<Recurrent>(equations, reversed), in.values(), std::move(types));
  return {results[0], results[1], is_lstm ? results[2] : Value()};
}

std::string Recurrent::describe() const {
  return fmt::format("recurrent cell={} reversed={} f={} g={} h={} clip={} input_forget={}",
                     static_cast<int>(equations.cell), reversed, ops::describe(equations.gate),
                     ops::describe(equations.candidate), ops::describe(equations.output),
                     equations.clip, equations.input_forget);
}

Values Recurrent::apply(const Values& inputs) const {
  const auto [sequence, hidden, cell] =
      recurrent(equations, reversed, RecurrentInputs::from(inputs));
  return cell ? Values{sequence, hidden, cell} : Values{sequence, hidden};
}

void Recurrent::lower(Lowering& lowering, Node& node) const {
  const RecurrentInputs in = RecurrentInputs::from(node.inputs);
  const Cell cell = equations.cell;
  const int gates = gate_count(cell);
  RecurrentParams p{equations};
  p.has_peepholes = static_cast<bool>(in.peepholes);
  p.has_projection = static_cast<bool>(in.projection);
  p.has_mask = static_cast<bool>(in.mask);
  p.has_sequence = lowering.is_used(node.output(0));
  p.standard = equations.gate.kind == ActivationKind::sigmoid &&
               equations.candidate.kind == ActivationKind::tanh &&
               equations.output.kind == ActivationKind::tanh && equations.clip == 0 &&
               !equations.input_forget && !p.has_peepholes;
  p.steps = in.input.dim(0);
  p.batch = in.input.dim(1);
  p.input_size = in.input.dim(2);
  p.units = units_of(cell, in);
  p.hidden_size = in.hidden.dim(1);
  const int64_t most_steps = divide_up(lowering.geometry().hoisted_rows, p.batch);
  p.block_steps = divide_up(p.steps, divide_up(p.steps, most_steps));

  std::vector<Operand> operands(RecurrentParams::operand_count);
  const auto place = [&](int operand, const View& view, std::span<kernels::Index> strides) {
    operands[operand] = view;
    std::copy_n(view.strides.begin(), strides.size(), strides.begin());
  };
  const auto pack = [&](int operand, Value weights, int first, int count) {
    operands[operand] = pack_gates(lowering, weights, p.units, first, count);
  };
  const auto state_stride = [&](int which) { return std::span(p.state_stride).subspan(which, 1); };

  place(RecurrentParams::input, in_step_order(lowering.view(in.input), reversed), p.input_stride);
  pack(RecurrentParams::input_weights, in.input_weights, 0, gates);
  pack(RecurrentParams::bias, in.bias, 0, gates);
  pack(RecurrentParams::recurrent_weights, in.recurrent_weights, 0, cell == Cell::gru ? 2 : gates);
  if (cell == Cell::gru) pack(RecurrentParams::second_weights, in.recurrent_weights, 2, 1);
  if (in.candidate_bias) pack(RecurrentParams::cell_constants, in.candidate_bias, 0, 1);
  if (in.peepholes) pack(RecurrentParams::cell_constants, in.peepholes, 0, 3);
  if (in.projection) {
    operands[RecurrentParams::second_weights] =
        pack_gates(lowering, in.projection, p.hidden_size, 0, 1);
  }
  if (in.mask)
    place(RecurrentParams::mask, in_step_order(lowering.view(in.mask), reversed), p.mask_stride);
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
  lowering.emit(p, std::move(operands), result).macs =
      p.steps * p.batch *
      (in.input_weights.size() + in.recurrent_weights.size() +
       (in.projection ? in.projection.size() : 0));
}

}  // namespace runnel::ops
