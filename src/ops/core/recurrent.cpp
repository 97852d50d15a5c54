#include "ops/core/recurrent.h"

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/product.h"
#include "ops/core/recurrent_lowering.h"
#include "ops/lowering.h"
#include "ops/sparse/choice.h"

namespace runnel::ops {
namespace {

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

/// The kernel pads each gate to whole vectors. Where that would waste much of a large product with
/// the input, an ordinary product, which pads only once, comes first. Its sums have the same bits.
RecurrentInputs with_dense_columns(RecurrentInputs in, Cell cell,
                                   const kernels::Geometry& geometry) {
  // Moving a vector to its gate costs about as much as this many multiplications.
  constexpr int64_t move_cost = 8;
  constexpr int64_t least_rows = 8, least_columns = 12;
  if (!in.input_weights || in.mask || geometry.hoisted_rows == 1) return in;
  const int64_t columns = in.input_weights.dim(0), features = in.input.dim(2);
  const int64_t padded = gate_count(cell) * divide_up(columns / gate_count(cell), geometry.lanes);
  const int64_t saved = (padded - divide_up(columns, geometry.lanes)) * features;
  if (saved <= move_cost * padded || in.input.dim(0) * in.input.dim(1) < least_rows ||
      columns < least_columns || is_sparse_candidate(in.input_weights)) {
    return in;
  }
  in.input = fused_product(unsqueeze(in.input, 2), with_rank(in.input_weights, 4),
                           with_size(in.input.shape(), 2, columns), {with_rank(in.bias, 3)});
  in.input_weights = {};
  in.bias = filled(in.bias.graph(), DataType::float32, in.bias.shape(), 0);
  return in;
}

std::string describe(const kernels::Activation& activation) {
  return fmt::format("{}({},{})", static_cast<int>(activation.kind), activation.alpha,
                     activation.beta);
}

}  // namespace

RecurrentInputs RecurrentInputs::from(const Values& v) {
  return {v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8], v[9], v[10]};
}

std::vector<TensorType> RecurrentInputs::result_types(DataType of_sequence,
                                                      DataType of_state) const {
  std::vector<TensorType> types = {{of_sequence, with_size(input.shape(), 2, hidden.dim(1))},
                                   {of_state, hidden.shape()}};
  if (cell) types.push_back({of_state, cell.shape()});
  return types;
}

Values RecurrentInputs::values() const {
  return {input,          input_weights, recurrent_weights, bias, hidden,   cell,
          candidate_bias, peepholes,     projection,        mask, attention};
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
  const int64_t units = in.recurrent_weights.dim(0) / gate_count(equations.cell);
  const int64_t hidden = in.projection ? in.recurrent_weights.dim(1) : units;
  const int64_t rows = gate_count(equations.cell) * units;
  const bool is_lstm = equations.cell == Cell::lstm;
  check_shape("input", in.input, {steps, batch, in.input_weights ? in.input.dim(2) : rows});
  check_shape("recurrent weight matrix", in.recurrent_weights, {rows, hidden});
  if (in.input_weights)
    check_shape("input weight matrix", in.input_weights, {rows, in.input.dim(2)});
  check_shape("bias", in.bias, {rows});
  check_shape("initial hidden state", in.hidden, {batch, hidden});
  if (is_lstm) check_shape("initial cell state", in.cell, {batch, units});
  if (equations.cell == Cell::gru_linear_before_reset)
    check_shape("candidate bias", in.candidate_bias, {units});
  if (in.peepholes) check_shape("peephole vector", in.peepholes, {3 * units});
  if (in.projection) check_shape("projection", in.projection, {hidden, units});
  if (in.mask) check_shape("mask", in.mask, {steps, batch}, DataType::boolean);
  if (in.attention) check_shape("attention", in.attention, {steps, batch});

  std::vector<TensorType> types = in.result_types(DataType::float32, DataType::float32);
  if (steps * batch == 0)
    return {filled(in.input.graph(), DataType::float32, types[0].shape, 0), in.hidden, in.cell};
  const Values results =
      emit_all(std::make_shared<Recurrent>(equations, reversed), in.values(), std::move(types));
  return {results[0], results[1], is_lstm ? results[2] : Value()};
}

std::string Recurrent::describe() const {
  return fmt::format(
      "recurrent cell={} reversed={} f={} g={} h={} clip={} input_forget={} cell_bits={} "
      "cell_clip={} saturates={} takes_candidate={}",
      static_cast<int>(equations.cell), reversed, ops::describe(equations.gate),
      ops::describe(equations.candidate), ops::describe(equations.output), equations.clip,
      equations.input_forget, equations.cell_bits, equations.cell_clip, equations.saturates,
      equations.update_takes_candidate);
}

Values Recurrent::apply(const Values& inputs) const {
  const auto [sequence, hidden, cell] =
      recurrent(equations, reversed, RecurrentInputs::from(inputs));
  return cell ? Values{sequence, hidden, cell} : Values{sequence, hidden};
}

void Recurrent::lower(Lowering& lowering, Node& node) const {
  RecurrentParams params{equations};
  params.equations.cell_bits = -1;
  Step step = layer_step(
      lowering, node, reversed, params,
      with_dense_columns(RecurrentInputs::from(node.inputs), equations.cell, lowering.geometry()));
  lowering.emit(params, std::move(step));
}

}  // namespace runnel::ops
