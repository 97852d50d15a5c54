#include "ops/core/narrow.h"

#include <fmt/core.h>

#include <algorithm>
#include <numbers>

#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/recurrent_lowering.h"
#include "ops/core/reduce.h"
#include "ops/core/sum_lowering.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

using kernels::RecurrentParams;

struct NarrowProduct final : Op {
  explicit NarrowProduct(Shape result) : shape(std::move(result)) {}

  std::string describe() const override {
    return fmt::format("narrow_product {}", to_string(shape));
  }
  Values apply(const Values& inputs) const override {
    return {emit(*this, inputs, DataType::float32, shape)};
  }
  void lower(Lowering& lowering, Node& node) const override {
    lower_sum(lowering, {node.inputs[0], node.inputs[1]}, node.output());
  }

  Shape shape;
};

/// Its inputs are RecurrentInputs, then the scales of the input weights, the recurrent weights and
/// the projection.
struct NarrowRecurrent final : Op {
  NarrowRecurrent(Recurrent settings, bool rounds)
      : layer(std::move(settings)), may_round_rows(rounds) {}

  std::string describe() const override {
    return (may_round_rows ? "rounding_" : "narrow_") + layer.describe();
  }
  Values apply(const Values& inputs) const override {
    return emit_all(
        std::make_shared<NarrowRecurrent>(*this), inputs,
        RecurrentInputs::from(inputs).result_types(DataType::float32, DataType::float32));
  }
  void lower(Lowering& lowering, Node& node) const override {
    RecurrentParams params{layer.equations};
    params.equations.cell_bits = -1;
    const RecurrentInputs in = RecurrentInputs::from(node.inputs);

    const int64_t depth = std::max(
        {in.input_weights ? in.input.dim(2) : 0, in.hidden.dim(1), in.cell ? in.cell.dim(1) : 0});
    using Digits = kernels::RecurrentDigitsParams;
    if (may_round_rows && lowering.target().has_byte_products && depth <= Digits::most_depth)
      params.row_room = Digits::digits * kernels::digit_row_words(depth, lowering.geometry().lanes);
    Step step = layer_step(lowering, node, layer.reversed, params, in);
    const auto scales = node.inputs.end() - 3;
    place_scaling(lowering, params, {scales[0], scales[1], scales[2]}, step);
    if (params.row_room > 0) {
      lowering.emit(Digits{params}, std::move(step));
    } else if (in.recurrent_weights.type() == DataType::int8) {
      lowering.emit(kernels::RecurrentInt8Params{params}, std::move(step));
    } else {
      lowering.emit(kernels::RecurrentF16Params{params}, std::move(step));
    }
  }

  Recurrent layer;
  bool may_round_rows;
};

}  // namespace

Narrowed narrowed(Value weights, int depth_rank, DataType type) {
  // Anything smaller would have a scale that is flushed to zero.
  constexpr double negligible = 1e-30;
  const int rank = weights.rank() - depth_rank;
  const Value largest =
      map(Function::max,
          reduce(Reduction::max, map(Function::abs, weights), axis_range(rank, weights.rank())),
          negligible);
  Value scales = largest / INT8_MAX;
  if (type == DataType::float16) {
    // A power of two loses nothing of weights that were float16 already. The largest weight becomes
    // about 2^14, which leaves the small ones all of float16's range.
    const Value exponent = map(
        Function::floor, map(Function::log, cast(largest, DataType::float64)) / std::numbers::ln2);
    scales = cast(map(Function::pow, scalar_like(exponent, 2), exponent - 13.0), DataType::float32);
  }
  const Value steps = weights / scales;
  return {cast(type == DataType::int8 ? map(Function::round, steps) : steps, type),
          first_axes(scales, rank)};
}

std::optional<Value> narrow_product(Value a, const Narrowed& narrow, int depth_rank) {
  const Value weights = narrow.weights;
  constexpr int64_t least_channels = 8;
  const int rank = a.rank() - depth_rank;
  const auto is_channels = [&](int axis) {
    return a.dim(axis) == 1 && weights.dim(axis) >= least_channels;
  };
  const auto is_long = [&](int axis) { return a.dim(axis) > 1; };
  if (std::ranges::none_of(axis_range(0, rank), is_channels) ||
      std::ranges::count_if(axis_range(rank, a.rank()), is_long) >
          std::ssize(kernels::ProductParams().depth)) {
    return {};
  }
  Shape shape = broadcast_shapes(a.shape(), weights.shape());
  shape.resize(rank);

  return NarrowProduct(shape).apply({a, narrow.weights})[0] * narrow.scales;
}

Values narrow_recurrent(const Recurrent& layer, RecurrentInputs inputs,
                        const std::array<Narrowed, 3>& matrices, bool may_round_rows) {
  inputs.input_weights = matrices[0].weights;
  inputs.recurrent_weights = matrices[1].weights;
  inputs.projection = matrices[2].weights;
  Values all = inputs.values();
  for (const auto& [weights, scales] : matrices)
    all.push_back(weights ? broadcast(scales, {weights.dim(0)}) : Value());
  return NarrowRecurrent(layer, may_round_rows).apply(all);
}

}  // namespace runnel::ops
