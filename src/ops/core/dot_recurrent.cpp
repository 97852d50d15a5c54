#include "ops/core/dot_recurrent.h"

#include "kernels/params/firmware.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/dot_packing.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

using kernels::RecurrentParams;

Value in_whole_steps(Value weights, int step) {
  return pad(weights, 1, 0, round_up(weights.dim(1), step) - weights.dim(1));
}

FilterRows rows_of(const Tensor& matrix) { return {matrix.values<int8_t>(), matrix.shape()[1]}; }

/// `count` of the gates from `first`.
View pack_gates(Lowering& lowering, Value weights, int64_t units, int first, int count,
                kernels::DotTile tile) {
  const int lanes = lowering.geometry().lanes;
  const int step = lowering.geometry().dot_bytes;
  weights = in_whole_steps(weights, step);
  const int64_t depth = weights.dim(1);
  const int64_t vectors = divide_up(units, lanes);
  Value gates = slice(reshape(weights, {weights.dim(0) / units, units, depth}), 0, first, count);
  gates = reshape(pad(gates, 1, 0, vectors * lanes - units), {count, vectors, lanes, depth});
  const Tensor rows = evaluate(reshape(move_axis(gates, 0, 1), {count * vectors * lanes, depth}));
  std::vector<int8_t> packed;
  pack_dots(rows_of(rows), tile, 1, step, packed);
  return lowering.view(weights.graph().add_constant(Tensor::of({std::ssize(packed)}, packed)));
}

/// With each start as the kernel adds it to a tile's sum.
Value for_tile(Value scaling, const Tensor& weights, kernels::DotTile tile, int shift) {
  std::vector<int64_t> words = evaluate_integers(scaling);
  const FilterRows rows = rows_of(weights);
  for (int64_t row = 0; row < rows.count(); ++row)
    words[2 * row] = (words[2 * row] + dot_correction(rows[row], tile)) << shift;
  return scaling.graph().add_constant(Tensor::of(scaling.shape(), words).cast(DataType::int32));
}

}  // namespace

void emit_with_dots(Lowering& lowering, const RecurrentInputs& in,
                    const kernels::IntegerRecurrentParams& p, Scaling scaling, Step step) {
  const int lanes = lowering.geometry().lanes;
  const int dot_bytes = lowering.geometry().dot_bytes;
  const Tensor of_input = evaluate(in_whole_steps(in.input_weights, dot_bytes));
  const Tensor of_state = evaluate(in_whole_steps(in.recurrent_weights, dot_bytes));
  const kernels::DotTile tile = kernels::recurrent_tile(
      can_overlay(rows_of(of_input), dot_bytes) && can_overlay(rows_of(of_state), dot_bytes),
      dot_bytes);

  const int shift = lanes == 1 ? p.sum_shift + 1 : 0;
  scaling.of_input = for_tile(scaling.of_input, of_input, tile, shift);
  scaling.of_state = for_tile(scaling.of_state, of_state, tile, shift);
  place_scaling(lowering, p, scaling, step);

  const int gates = gate_count(p.equations.cell);
  const int first_phase = first_phase_gates(p.equations.cell);
  const auto pack = [&](int operand, Value weights, int first, int count) {
    step.operands[operand] = pack_gates(lowering, weights, p.units, first, count, tile);
  };
  pack(RecurrentParams::input_weights, in.input_weights, 0, gates);
  pack(RecurrentParams::recurrent_weights, in.recurrent_weights, 0, first_phase);
  if (first_phase < gates) pack(RecurrentParams::second_weights, in.recurrent_weights, 2, 1);

  const int step_bytes = patch_step_bytes(dot_bytes);
  const int64_t steps = divide_up(std::max(p.input_size, p.hidden_size), dot_bytes);
  const int64_t patch_words = step_bytes > dot_bytes ? steps * step_bytes / 4 : 0;
  step.operands[RecurrentParams::workspace] = lowering.temporary(
      DataType::int32, {kernels::recurrent_workspace(p, lanes).size + patch_words});
  step.operands[RecurrentParams::input].overread = dot_bytes - 1;
  if (tile.overlaid) {
    lowering.emit(kernels::OverlaidRecurrentParams{p}, std::move(step));
  } else {
    lowering.emit(kernels::DotRecurrentParams{p}, std::move(step));
  }
}

}  // namespace runnel::ops
