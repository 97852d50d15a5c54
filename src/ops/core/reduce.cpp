#include "ops/core/reduce.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/sum_lowering.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

/// For integers the extremes are those of the type.
Value identity_of(Reduction reduction, Value like) {
  if (reduction == Reduction::sum || reduction == Reduction::product) {
    return scalar_like(like, reduction == Reduction::sum ? 0 : 1);
  }
  const bool least = reduction == Reduction::max;
  const DataType type = like.type();
  if (is_floating(type))
    return scalar_like(like, (least ? -1 : 1) * std::numeric_limits<double>::infinity());
  const bool is_signed = is_signed_integer(type);
  const uint64_t top_bit = is_signed ? uint64_t{1} << (8 * size_of(type) - 1) : 0;
  return like.graph().add_constant(Tensor::scalar(least ? top_bit : top_bit - 1).cast(type));
}

/// The loops over every axis but one, and the loop along that one.
template <class Params, size_t Count>
void loop_around(Params& params, int axis, const std::array<View, Count>& views) {
  const Shape& shape = views[0].shape;
  auto along = loops_over(shape, {axis}, views, StrideUnit::bytes);
  params.along = take_loop(along, along.begin());
  assign(params.outer,
         loops_over(with_size(shape, axis, 1), views[0].memory_order(), views, StrideUnit::bytes));
}

/// A reduction to one number is one long chain of dependent vectors. Cut into lines that are
/// reduced first, it is as many chains as a tile has rows.
std::optional<Value> in_lines(Lowering& lowering, Node& node) {
  constexpr int64_t chains = kernels::max_inner_rows;
  constexpr int64_t least_vectors = 16;
  const Value x = node.inputs[0];
  const int64_t lanes = lowering.geometry().lanes;
  if (x.type() != DataType::float32 || node.output().size() > 1 || lanes == 1) return {};
  const View view = lowering.view(x);
  if (x.size() % chains != 0 || x.size() < chains * lanes * least_vectors ||
      !view.packs(view.memory_order()))
    return {};
  return reshape(transpose(x, view.memory_order()), {chains, x.size() / chains});
}

}  // namespace

Value reduce(Reduction reduction, Value x, Axes axes) {
  Shape shape = x.shape();
  for (const int axis : axes) {
    check_axis(x, axis);
    shape[axis] = 1;
  }
  if (x.size() == 0) return broadcast(identity_of(reduction, x), shape);
  axes = axis_range(0, x.rank());
  std::erase_if(axes, [&](int axis) { return shape[axis] == x.dim(axis); });
  return axes.empty() ? x : emit(Reduce(reduction, axes), {x}, x.type(), shape);
}

Value mean(Value x, const Axes& axes) {
  const Value sum = reduce(Reduction::sum, x, axes);
  const int64_t count = sum.size() == 0 ? 1 : x.size() / sum.size();
  return sum / static_cast<double>(count);
}

Value cumulative_sum(Value x, int axis) {
  check_axis(x, axis);
  return emit(CumulativeSum(axis), {x}, x.type(), x.shape());
}

Ranked top_k(Value x, int axis, int64_t count, bool largest) {
  check_axis(x, axis);
  if (count < 0 || count > x.dim(axis)) {
    fail("cannot take the best {} along axis {} of {}", count, axis, to_string(x.shape()));
  }
  const Shape shape = with_size(x.shape(), axis, count);
  const Values results = emit_all(std::make_shared<TopK>(axis, count, largest), {x},
                                  {{x.type(), shape}, {DataType::int64, shape}});
  return {results[0], results[1]};
}

std::string Reduce::describe() const {
  return fmt::format("reduce kind={} axes={}", static_cast<int>(reduction), fmt::join(axes, ","));
}
Values Reduce::apply(const Values& inputs) const { return {reduce(reduction, inputs[0], axes)}; }
void Reduce::lower(Lowering& lowering, Node& node) const {
  const Value x = node.inputs[0];
  if (const auto lines = in_lines(lowering, node)) {
    const Value partial = reshape(reduce(reduction, *lines, {1}), {lines->dim(0)});
    return lower_sum(lowering, {with_rank(partial, node.output().rank() + 1), {}, reduction},
                     node.output());
  }
  lower_sum(lowering, {reduced_last(x, node.output().shape()), {}, reduction}, node.output());
  lowering.step(lowering.step_count() - 1).reduced = x.size();
}
Value Reduce::reduced_last(Value x, Shape result) const {
  for (const int axis : axes) result.push_back(x.dim(axis));
  return reshape(transpose(x, moved_last(axis_range(0, x.rank()), axes)), result);
}

std::string CumulativeSum::describe() const { return fmt::format("cumulative_sum axis={}", axis); }
Values CumulativeSum::apply(const Values& inputs) const {
  return {cumulative_sum(inputs[0], axis)};
}
void CumulativeSum::lower(Lowering& lowering, Node& node) const {
  const View input = lowering.view(node.inputs[0]);
  const std::array views = {input, lowering.allocate(node.output(), input.memory_order(), 0)};
  kernels::RunningSumParams params{kernel_type(input.type)};
  loop_around(params, axis, views);
  lowering.emit(params, {views.begin(), views.end()}, views[1]);
}

std::string TopK::describe() const {
  return fmt::format("top_k axis={} count={} largest={}", axis, count, largest);
}
Values TopK::apply(const Values& inputs) const {
  const Ranked ranked = top_k(inputs[0], axis, count, largest);
  return {ranked.values, ranked.indices};
}
void TopK::lower(Lowering& lowering, Node& node) const {
  const View input = lowering.view(node.inputs[0]);
  const std::array views = {input, lowering.allocate(node.output(0), input.memory_order(), 0),
                            lowering.allocate(node.output(1), input.memory_order(), 0)};
  kernels::TopKParams params{kernel_type(input.type), largest, count};
  loop_around(params, axis, views);
  lowering.emit(params, {views.begin(), views.end()}, views[1]).reduced = node.inputs[0].size();
}

}  // namespace runnel::ops
