#include <algorithm>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/integer.h"
#include "ops/core/reduce.h"
#include "ops/core/sparse_constant.h"
#include "ops/core/sum_lowering.h"
#include "ops/core/sum_tiling.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "ops/sparse/products.h"

namespace runnel::ops {
namespace {

using kernels::IntegerProductParams;
using kernels::ProductForm;

/// The axes from `first` on that lie as one run of adjacent elements, outermost first.
Axes adjacent_run(const View& view, int first) {
  Axes run;
  for (bool grown = true; grown;) {
    const auto next =
        std::find(view.strides.begin() + first, view.strides.end(), count_over(view.shape, run));
    grown = next != view.strides.end();
    if (grown) run.insert(run.begin(), static_cast<int>(next - view.strides.begin()));
  }
  return run;
}

/// Inputs are in the kernel's order, and axis 0 has length 1, for lanes that have no other axis.
struct IntegerSum final : Op {
  IntegerSum(const IntegerProductParams& settings, Shape result)
      : params(settings), shape(std::move(result)) {}

  std::string describe() const override {
    return fmt::format("integer_sum {} kind={} zero_point={} low={} high={} once={}",
                       to_string(shape), static_cast<int>(params.reduction), params.zero_point,
                       params.low, params.high, params.rounds_once);
  }
  Values apply(const Values& inputs) const override {
    Shape result =
        inputs[1] ? broadcast_shapes(inputs[0].shape(), inputs[1].shape()) : inputs[0].shape();
    result.resize(shape.size());
    return {emit(IntegerSum(params, result), inputs,
                 params.rescales ? DataType::int8 : DataType::int32, result)};
  }

  /// The weights' own longest axis, else the longest that they share with the input.
  int lane_axis(Lowering& lowering, Value a, Value weights) const {
    const View input = lowering.view(a);
    return std::ranges::max(axis_range(0, static_cast<int>(shape.size())), {}, [&](int axis) {
      if (!weights) return std::pair(input.strides[axis] == 1, shape[axis]);
      return std::pair(weights.dim(axis) > a.dim(axis), weights.dim(axis));
    });
  }

  /// Makes the innermost summed axis count groups of adjacent bytes, and gives the weights the
  /// same axes and one more within a group. Bytes past the end of a run meet weights of zero.
  Value group_depth(Lowering& lowering, Value a, Value weights, SumLayout& layout) const {
    // Shorter runs spend more on the loop around them than a copy costs.
    constexpr int64_t short_run = 8;
    const auto rank = static_cast<int>(shape.size());
    const Axes depth = axis_range(rank, a.rank());
    const int longest = std::ranges::max(depth, {}, [&](int axis) { return a.dim(axis); });
    View view = lowering.view(a);
    if (count_over(a.shape(), adjacent_run(view, rank)) < std::min(a.dim(longest), short_run)) {
      view = lowering.contiguous(a, longest);
    }
    Axes run = adjacent_run(view, rank);
    const auto is_tap = [&](int axis) {
      return a.dim(axis) > 1 && !std::ranges::contains(run, axis);
    };
    if (std::ranges::count_if(depth, is_tap) >= std::ssize(params.depth)) {
      view = lowering.dense(a);
      run = depth;
    }
    const Axes order = moved_last(axis_range(0, a.rank()), run);
    const int64_t group = lowering.geometry().byte_group;
    const int64_t length = count_over(a.shape(), run);
    const auto last = static_cast<int>(a.rank() - run.size());

    View& grouped = layout.views[IntegerProductParams::a] = view.transposed(order);
    grouped.shape.resize(last);
    grouped.strides.resize(last);
    grouped.shape.push_back(divide_up(length, group));
    grouped.strides.push_back(group);
    layout.shape = shape;
    layout.shape.insert(layout.shape.end(), grouped.shape.begin() + rank, grouped.shape.end());

    Shape split = permuted(weights.shape(), order);
    split.resize(last);
    split.push_back(length);
    weights =
        pad(reshape(transpose(weights, order), split), last, 0, round_up(length, group) - length);
    split.back() = grouped.shape.back();
    split.push_back(group);
    return reshape(weights, split);
  }

  void lower(Lowering& lowering, Node& node) const override {
    if (lower_sparse_integer_sum(lowering, node, params)) return;
    Values inputs = node.inputs;
    const Value a = inputs[IntegerProductParams::a];
    Value weights = inputs[IntegerProductParams::b];
    const auto rank = static_cast<int>(shape.size());
    const int axis = lane_axis(lowering, a, weights);
    const bool is_outer = weights && a.dim(axis) == 1;
    SumLayout layout{is_outer ? ProductForm::outer : ProductForm::lanewise, shape, {axis}};
    if (is_outer) {
      Value& start = inputs[IntegerProductParams::bias];
      start = start - weight_sums(weights, a.rank() - rank) * lowering.geometry().byte_offset;
      weights = group_depth(lowering, a, weights, layout);
    } else {
      // More summed axes than the kernel has loops are copied side by side, and become one.
      const auto is_long = [](int64_t size) { return size > 1; };
      const bool fits = std::count_if(a.shape().begin() + rank, a.shape().end(), is_long) <=
                        std::ssize(params.depth);
      layout.views[IntegerProductParams::a] =
          fits ? lowering.contiguous(a, axis)
               : lowering.arranged(a, moved_last(axis_range(0, a.rank()), {axis}));
      layout.shape.insert(layout.shape.end(), a.shape().begin() + rank, a.shape().end());
    }
    for (const int other : layout.views[IntegerProductParams::a].memory_order()) {
      if (other != axis) (other < rank ? layout.row_axes : layout.depth_axes).push_back(other);
    }
    if (is_outer) layout.depth_axes = moved_last(layout.depth_axes, {weights.rank() - 2});
    if (weights) {
      layout.views[IntegerProductParams::b] = dense_view(-1, weights.type(), weights.shape());
      pack_panels(lowering, weights, layout);
    }
    const Axes order = moved_last(layout.row_axes, {axis});
    for (int operand = IntegerProductParams::bias; operand < IntegerProductParams::output;
         ++operand) {
      const Value value = inputs[operand];
      if (!value) continue;
      layout.views[operand] =
          lowering.arranged(broadcast(value, with_size(value.shape(), axis, shape[axis])), order);
    }
    const View& output = layout.views[IntegerProductParams::output] =
        lowering.allocate(node.output(), order, 1);

    const auto tiled = tile_sum(layout, lowering.geometry());
    if (!tiled) unsupported("a sum over {} has too many separate axes", to_string(a.shape()));
    IntegerProductParams placed = {*tiled, params.rescales, params.zero_point, params.rounds_once};
    std::tie(placed.reduction, placed.low, placed.high) =
        std::tie(params.reduction, params.low, params.high);
    placed.shared_by_lanes[IntegerProductParams::b] = false;
    Step& step = lowering.emit(placed, {layout.views.begin(), layout.views.end()}, output);
    const int64_t terms = count_over(a.shape(), axis_range(rank, a.rank()));
    step.macs = weights ? element_count(shape) * terms : 0;
    const int64_t terms_read =
        count_over(layout.shape, layout.depth_axes) * lowering.geometry().byte_group;
    step.operands[IntegerProductParams::a].reads_ahead = !is_outer || terms_read != terms;
    step.operands[IntegerProductParams::output].reads_ahead = false;
  }

  IntegerProductParams params;
  Shape shape;
};

}  // namespace

bool is_integer_sum(const Node& node) { return node.as<IntegerSum>() != nullptr; }

const IntegerProductParams* integer_sum_params(const Node& node) {
  return is_integer_sum(node) ? &node.as<IntegerSum>()->params : nullptr;
}

Value weight_sums(Value weights, int depth_rank) {
  const int rank = weights.rank() - depth_rank;
  if (weights.is_constant() && is_given_sparse(weights)) return sparse_row_sums(weights, rank);
  // Floats are vectorised, and hold these sums exactly.
  const Value sums =
      reduce(Reduction::sum, cast(weights, DataType::float32), axis_range(rank, weights.rank()));
  return cast(first_axes(sums, rank), DataType::int32);
}

Value integer_sum(Value a, Value weights, int depth_rank, kernels::Reduction reduction, Value start,
                  const std::optional<Rescaling>& rescaling) {
  Shape shape = weights ? broadcast_shapes(a.shape(), weights.shape()) : a.shape();
  shape.resize(a.rank() - depth_rank);
  Shape widened = shape;
  widened.insert(widened.begin(), 1);
  const auto widen = [](Value value, size_t rank) {
    return value ? with_rank(value, static_cast<int>(rank)) : value;
  };
  const Rescaling scaling = rescaling.value_or(Rescaling());
  IntegerProductParams params;
  params.reduction = reduction;
  params.rescales = rescaling.has_value();
  params.zero_point = scaling.zero_point;
  params.rounds_once = scaling.rounds_once;
  params.low = static_cast<float>(scaling.low);
  params.high = static_cast<float>(scaling.high);
  const Values inputs = {widen(a, a.rank() + 1), widen(weights, a.rank() + 1),
                         widen(start, widened.size()), widen(scaling.multiplier, widened.size()),
                         widen(scaling.shifts, widened.size())};
  return reshape(IntegerSum(params, widened).apply(inputs)[0], shape);
}

}  // namespace runnel::ops
