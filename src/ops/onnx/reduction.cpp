#include <algorithm>
#include <limits>

#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

using Reducer = Value (*)(Value, const Axes&);

template <Reduction reduction>
Value plain(Value x, const Axes& axes) {
  return axes.empty() ? x : reduce(reduction, x, axes);
}

constexpr Reducer sum = plain<Reduction::sum>;

Value average(Value x, const Axes& axes) { return axes.empty() ? x : mean(x, axes); }
Value sum_of_magnitudes(Value x, const Axes& axes) { return sum(map(Function::abs, x), axes); }
Value sum_of_squares(Value x, const Axes& axes) { return sum(map(Function::square, x), axes); }
Value norm(Value x, const Axes& axes) { return map(Function::sqrt, sum_of_squares(x, axes)); }
Value log_sum(Value x, const Axes& axes) { return map(Function::log, sum(x, axes)); }

Value log_sum_exp(Value x, const Axes& axes) {
  // Shifting by the largest element avoids overflow, but an infinite shift would give NaN.
  const double finite = x.type() == DataType::float64 ? std::numeric_limits<double>::max()
                                                      : std::numeric_limits<float>::max();
  const Value shift = clamp(plain<Reduction::max>(x, axes), -finite, finite);
  return log_sum(map(Function::exp, x - shift), axes) + shift;
}

template <Reducer reducer>
Value in_floating_point(Value x, const Axes& axes) {
  if (is_floating(x.type())) return reducer(x, axes);
  return cast(reducer(cast(x, DataType::float64), axes), x.type());
}

Value drop_unless_kept(const Call& call, Value reduced, const Axes& axes) {
  if (call.flag("keepdims", true)) return reduced;
  Shape shape;
  for (int axis = 0; axis < reduced.rank(); ++axis) {
    if (!std::ranges::contains(axes, axis)) shape.push_back(reduced.dim(axis));
  }
  return reshape(reduced, std::move(shape));
}

template <Reducer reducer>
Operands over_axes(const Call& call) {
  const Value x = call.input(0);
  Axes axes = resolve_axes(call.integers_or_input("axes", 1).value_or(Shape{}), x.rank());
  if (axes.empty() && !call.flag("noop_with_empty_axes")) axes = axis_range(0, x.rank());
  return {drop_unless_kept(call, reducer(x, axes), axes)};
}

template <bool largest>
Operands position_of_extreme(const Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const Value position =
      call.flag("select_last_index")
          ? static_cast<double>(x.dim(axis) - 1) - top_k(reverse(x, axis), axis, 1, largest).indices
          : top_k(x, axis, 1, largest).indices;
  return {drop_unless_kept(call, position, {axis})};
}

Operands best(const Call& call) {
  const Value x = call.input(0);
  const int64_t count = call.has("k") ? call.attribute<int64_t>("k") : call.constant_integer(1);
  const Ranked ranked = top_k(x, call.axis(x.rank(), -1), count, call.flag("largest", true));
  return {ranked.values, ranked.indices};
}

Operands running_sum(const Call& call) {
  Value x = call.input(0);
  const int axis = resolve_axis(call.constant_integer(1), x.rank());
  if (x.size() == 0) return {x};
  if (call.flag("reverse")) x = reverse(x, axis);
  x = cumulative_sum(x, axis);
  if (call.flag("exclusive")) x = pad(x, axis, 1, -1);
  return {call.flag("reverse") ? reverse(x, axis) : x};
}

constexpr std::string_view reducing = "axes keepdims noop_with_empty_axes";
constexpr std::string_view locating = "axis keepdims select_last_index";

constexpr Operator reduction_table[] = {
    {"ArgMax", position_of_extreme<true>, 1, locating},
    {"ArgMin", position_of_extreme<false>, 1, locating},
    {"CumSum", running_sum, 2, "exclusive reverse"},
    {"ReduceL1", over_axes<sum_of_magnitudes>, 2, reducing},
    {"ReduceL2", over_axes<in_floating_point<norm>>, 2, reducing},
    {"ReduceLogSum", over_axes<in_floating_point<log_sum>>, 2, reducing},
    {"ReduceLogSumExp", over_axes<in_floating_point<log_sum_exp>>, 2, reducing},
    {"ReduceMax", over_axes<plain<Reduction::max>>, 2, reducing},
    {"ReduceMean", over_axes<average>, 2, reducing},
    {"ReduceMin", over_axes<plain<Reduction::min>>, 2, reducing},
    {"ReduceProd", over_axes<plain<Reduction::product>>, 2, reducing},
    {"ReduceSum", over_axes<sum>, 2, reducing},
    {"ReduceSumSquare", over_axes<sum_of_squares>, 2, reducing},
    {"TopK", best, 2, "axis k largest sorted", "The result is always sorted."},
};

}  // namespace

Family reduction_family() { return {"Reductions", reduction_table}; }

}  // namespace runnel::onnx
