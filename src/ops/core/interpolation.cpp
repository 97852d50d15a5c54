#include "ops/core/interpolation.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/quantise.h"
#include "ops/core/reduce.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

using kernels::IntegerInterpolationParams;
using kernels::InterpolationParams;

/// Its inputs are the source, the positions and the weights.
struct Interpolate final : Op {
  Interpolate(int along, const IntegerInterpolationParams& settings)
      : axis(along), params(settings) {}

  std::string describe() const override {
    return fmt::format("interpolate axis={} type={} zero_points={} shift={} low={} high={}", axis,
                       static_cast<int>(params.types[1]), fmt::join(params.zero_points, ","),
                       params.shift, params.low, params.high);
  }
  Values apply(const Values& inputs) const override {
    return {emit(*this, inputs, static_cast<DataType>(params.types[1]),
                 with_size(inputs[0].shape(), axis, inputs[1].dim(0)))};
  }

  /// Any but the resized axis: the one that is adjacent already, or else the longest.
  int lane_axis(const View& input) const {
    constexpr int64_t short_run = 4;
    return std::ranges::max(axis_range(0, input.rank()), {}, [&](int other) {
      const bool serves = input.strides[other] == 1 && input.shape[other] >= short_run;
      return std::tuple(other != axis, serves, input.shape[other]);
    });
  }

  void lower(Lowering& lowering, Node& node) const override {
    const Value source = node.inputs[0];
    const int across = lane_axis(lowering.view(source));
    const View input = lowering.contiguous(source, across);
    const Axes order = moved_last(input.memory_order(), {across});
    const std::array views = {input, lowering.allocate(node.output(), order, 1)};
    IntegerInterpolationParams placed = params;
    placed.taps = node.inputs[1].dim(1);
    auto along = loops_over(views[1].shape, {axis}, views, StrideUnit::bytes);
    placed.along = take_loop(along, along.begin());
    // With one output there is no loop, but its taps still lie a stride apart.
    placed.along.stride[0] = input.strides[axis] * static_cast<int64_t>(size_of(input.type));
    auto loops = loops_over(with_size(input.shape, axis, 1), order, views, StrideUnit::bytes);
    placed.lanes = take_loop(loops, loops.begin());
    assign(placed.outer, loops);
    const std::vector<Operand> operands = {input, views[1], lowering.dense(node.inputs[1]),
                                           lowering.dense(node.inputs[2])};
    if (source.type() == DataType::float32) {
      lowering.emit(InterpolationParams(placed), operands, views[1]);
    } else {
      lowering.emit(placed, operands, views[1]);
    }
  }

  int axis;
  IntegerInterpolationParams params;
};

/// From [tap][output] to [output][tap].
std::vector<double> by_output(Value table, int64_t taps) {
  return evaluate_numbers(transpose(reshape(table, {taps, table.size() / taps}), {1, 0}));
}

}  // namespace

std::optional<Interpolation> find_interpolation(Value x) {
  const auto* sum = x.made_by<Reduce>();
  if (sum == nullptr || sum->reduction != Reduction::sum || sum->axes.size() != 1 ||
      x.type() != DataType::float32 || !is_map(x.input(), Function::multiply))
    return {};
  const int axis = sum->axes[0];
  const Value terms = x.input(), values = terms.input(0), weights = terms.input(1);
  if (axis + 1 == terms.rank() || values.shape() != terms.shape() || !weights.is_constant() ||
      weights.dim(axis) != terms.dim(axis) || weights.dim(axis + 1) != terms.dim(axis + 1) ||
      weights.size() != terms.dim(axis) * terms.dim(axis + 1))
    return {};
  const int64_t taps = terms.dim(axis), outputs = terms.dim(axis + 1);

  const bool is_dequantised = values.made_by<Dequantise>() != nullptr;
  const Value stored = is_dequantised ? values.input() : values;
  const auto* gather = stored.made_by<Gather>();
  const bool is_gathered = gather != nullptr && gather->axis == axis &&
                           stored.input(1).is_constant() &&
                           stored.input(1).shape() == Shape{taps, outputs};
  if (!is_gathered && as_view(stored.node()) == nullptr) return {};
  Shape merged = with_size(terms.shape(), axis + 1, taps * outputs);
  merged.erase(merged.begin() + axis);
  Value source = is_gathered ? stored.input() : reshape(stored, merged);
  if (is_dequantised) source = values.node().op->apply({source})[0];

  std::vector<int32_t> positions;
  if (is_gathered) {
    for (const double position : by_output(stored.input(1), taps))
      positions.push_back(static_cast<int32_t>(position + (position < 0 ? source.dim(axis) : 0)));
  } else {
    for (int64_t i = 0; i < taps * outputs; ++i)
      positions.push_back(static_cast<int32_t>(i % taps * outputs + i / taps));
  }
  return Interpolation{source,     axis, taps, std::move(positions), by_output(weights, taps),
                       is_gathered};
}

Value interpolate(const Interpolation& found, const IntegerInterpolationParams& params) {
  Graph& graph = found.source.graph();
  const Shape table = {std::ssize(found.weights) / found.taps, found.taps};
  const DataType type = params.types[0] == kernels::Type::f32 ? DataType::float32 : DataType::int32;
  return Interpolate(found.axis, params)
      .apply({found.source, graph.add_constant(Tensor::of(table, found.positions)),
              graph.add_constant(Tensor::of(table, found.weights).cast(type))})[0];
}

Value interpolate(const Interpolation& found) {
  return interpolate(found, {{}, {kernels::Type::f32, kernels::Type::f32}});
}

}  // namespace runnel::ops
