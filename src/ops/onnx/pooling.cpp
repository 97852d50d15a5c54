#include <algorithm>
#include <limits>

#include "ops/onnx/compose.h"
#include "ops/onnx/windows.h"

namespace runnel::onnx {
namespace {

/// The windows of one pooling node.
class Pool {
 public:
  explicit Pool(const Call& call) {
    const Value x = call.input_of_rank(0, first_spatial_axis + 1);
    rank_ = x.rank();
    if (call.integers("kernel_shape").empty()) fail("attribute \"kernel_shape\" is missing");
    const Shape kernel = sizes_attribute(call, "kernel_shape", rank_ - first_spatial_axis, 1);
    padding_ = sliding_windows(call, x, kernel);
    if (!call.flag("ceil_mode")) return;
    for (const auto& [axis, window, before, after] : padding_) {
      const int64_t slack = before + x.dim(axis) + after - window.extent();
      int64_t last_start = round_up(std::max<int64_t>(slack, 0), window.hop);
      // A window may hang over the padding's end, but may not start in the padding.
      if (last_start > 0 && last_start >= before + x.dim(axis)) last_start -= window.hop;
      overhang_.push_back({axis, window, 0, last_start - slack});
    }
  }

  /// x as [batch, channels, windows..., taps...].
  Value windows(Value x, double padding, double overhang) const {
    x = padded(padded(x, padding_, padding), overhang_, overhang);
    for (const WindowedAxis& each : padding_) x = unfold(x, each.axis, each.window);
    return x;
  }
  Value windows(Value x, double fill) const { return windows(x, fill, fill); }

  /// Gives each window's result, with its taps' axes kept at length 1.
  Value reduce_taps(Reduction reduction, Value windows) const {
    return reduce(reduction, windows, axis_range(rank_, windows.rank()));
  }
  Value without_taps(Value reduced) const { return first_axes(reduced, rank_); }
  Value sum(Value windows) const { return without_taps(reduce_taps(Reduction::sum, windows)); }

  /// How many of each window's taps lie on x, or also on its padding. They broadcast to the result.
  Value tap_counts(Value x, bool with_padding) const {
    Value counts = scalar_like(x, 1);
    for (size_t i = 0; i < padding_.size(); ++i) {
      const auto& [axis, window, before, after] = padding_[i];
      const int64_t length = before + x.dim(axis) + after;
      const int64_t first = with_padding ? 0 : before;
      const int64_t end = with_padding ? length : std::min(length, length - after);
      const int64_t last_start =
          length + (overhang_.empty() ? 0 : overhang_[i].after) - window.extent();
      std::vector<double> each(table_size({std::max<int64_t>(last_start, 0) / window.hop + 1}));
      for (int64_t j = 0; j < std::ssize(each); ++j) {
        const auto taps_before = [&, taps = window](int64_t position) {
          const int64_t distance = std::max<int64_t>(position - j * taps.hop, 0);
          return std::min(divide_up(distance, taps.dilation), taps.size);
        };
        each[j] = static_cast<double>(taps_before(end) - taps_before(first));
      }
      if (std::ranges::count(each, each[0]) == std::ssize(each)) each.resize(1);
      counts = counts * align_to_axis(number_table(x.graph(), x.type(), {std::ssize(each)}, each),
                                      axis, rank_);
    }
    return counts;
  }

 private:
  int rank_;
  std::vector<WindowedAxis> padding_;
  std::vector<WindowedAxis> overhang_;
};

Operands average_pool(const Call& call) {
  const Pool pool(call);
  const Value x = call.floating_input(0);
  return {pool.sum(pool.windows(x, 0)) / pool.tap_counts(x, call.flag("count_include_pad"))};
}

double lowest(DataType type) {
  if (is_floating(type)) return -std::numeric_limits<double>::infinity();
  if (type == DataType::int8) return std::numeric_limits<int8_t>::min();
  if (type == DataType::uint8) return 0;
  fail("it takes floats, int8 or uint8, not {}", name_of(type));
}

Operands max_pool(const Call& call) {
  const Pool pool(call);
  const Value x = call.input(0);
  const Value windows = pool.windows(x, lowest(x.type()));
  const Value largest = pool.reduce_taps(Reduction::max, windows);
  if (!call.wants(1)) return {pool.without_taps(largest)};

  const Value places = positions(call.graph(), x.size());
  const auto last = static_cast<double>(x.size() - 1);
  const Value candidates =
      select(map(Function::equal, windows, largest), pool.windows(reshape(places, x.shape()), last),
             scalar_like(places, last));
  Value first = pool.without_taps(pool.reduce_taps(Reduction::min, candidates));
  if (call.flag("storage_order")) {
    Axes order = axis_range(0, x.rank());
    std::reverse(order.begin() + first_spatial_axis, order.end());
    const Value column_major = transpose(reshape(places, permuted(x.shape(), order)), order);
    first = gather(reshape(column_major, {x.size()}), first, 0);
  }
  return {pool.without_taps(largest), first};
}

/// The p-norm, given how to sum.
template <class Sum>
Value lp_norm(const Call& call, Sum sum) {
  const Value x = call.floating_input(0);
  const auto p = static_cast<double>(call.integer("p", 2));
  if (p < 1) fail("p is {}, but must be at least 1", p);
  if (p == 1) return sum(map(Function::abs, x));
  if (p == 2) return map(Function::sqrt, sum(map(Function::square, x)));
  return map(Function::pow, sum(map(Function::pow, map(Function::abs, x), p)), 1 / p);
}

Operands lp_pool(const Call& call) {
  const Pool pool(call);
  return {lp_norm(call, [&](Value x) { return pool.sum(pool.windows(x, 0)); })};
}

Axes spatial_axes(const Call& call) {
  return axis_range(first_spatial_axis, call.input_of_rank(0, first_spatial_axis).rank());
}

Operands global_average_pool(const Call& call) {
  return {mean(call.floating_input(0), spatial_axes(call))};
}

Operands global_max_pool(const Call& call) {
  return {reduce(Reduction::max, call.input(0), spatial_axes(call))};
}

Operands global_lp_pool(const Call& call) {
  return {lp_norm(call, [&](Value x) { return reduce(Reduction::sum, x, spatial_axes(call)); })};
}

constexpr Operator pooling_table[] = {
    {"AveragePool", average_pool, 1,
     "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID ceil_mode count_include_pad dilations "
     "kernel_shape pads strides"},
    {"GlobalAveragePool", global_average_pool, 1},
    {"GlobalLpPool", global_lp_pool, 1, "p"},
    {"GlobalMaxPool", global_max_pool, 1},
    {"LpPool", lp_pool, 1,
     "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID ceil_mode dilations kernel_shape p pads strides"},
    {"MaxPool", max_pool, 1,
     "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID ceil_mode dilations kernel_shape pads "
     "storage_order=0|1 strides"},
};

}  // namespace

Family pooling_family() { return {"Pooling", pooling_table}; }

}  // namespace runnel::onnx
