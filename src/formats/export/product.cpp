// A product becomes a Conv where its strides are those of one, and otherwise a MatMul.
#include "ops/core/product.h"

#include <algorithm>
#include <optional>

#include "formats/export/exporter.h"

namespace runnel::exporting {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// `convolve` puts an unfold for each axis of space, and a few more views, before its product.
constexpr size_t max_views = 3 * max_rank;

struct Convolution {
  Value input;
  Shape strides, dilations;
};

/// If `windows`, a view of the dense x, is [batch, group, 1, place..., channel, tap...].
std::optional<Convolution> convolution_of(Value x, const View& windows, int space) {
  if (x.rank() != 2 + space || windows.offset != 0) return {};
  const Shape dense = dense_strides(x.shape());
  const int channel = 3 + space;
  const auto steps_by = [&](int axis, int64_t stride) {
    return windows.shape[axis] == 1 || windows.strides[axis] == stride;
  };
  if (windows.shape[0] != x.dim(0) || windows.shape[2] != 1 ||
      windows.shape[1] * windows.shape[channel] != x.dim(1) || !steps_by(0, dense[0]) ||
      !steps_by(1, windows.shape[channel] * dense[1]) || !steps_by(channel, dense[1])) {
    return {};
  }
  Convolution found{x};
  for (int i = 0; i < space; ++i) {
    const int place = 3 + i, tap = channel + 1 + i;
    const int64_t unit = dense[2 + i], length = x.dim(2 + i);
    const Window window{windows.shape[tap],
                        windows.shape[place] > 1 ? windows.strides[place] / unit : length,
                        windows.shape[tap] > 1 ? windows.strides[tap] / unit : 1};
    if (window.hop < 1 || window.dilation < 1 || window.extent() > length ||
        !steps_by(place, window.hop * unit) || !steps_by(tap, window.dilation * unit) ||
        (length - window.extent()) / window.hop + 1 != windows.shape[place]) {
      return {};
    }
    found.strides.push_back(window.extent() == length ? 1 : window.hop);
    found.dilations.push_back(window.dilation);
  }
  return found;
}

/// Tries each value that `a` is a view of, nearest first.
std::optional<Convolution> find_convolution(Value a, Value weights, int space) {
  if (space < 1 || a.type() != DataType::float32 || a.rank() != 4 + 2 * space) return {};
  Shape filters = weights.shape();
  filters[0] = 1;
  filters[1] = a.dim(1);
  std::fill_n(filters.begin() + 3, space, 1);
  if (filters != weights.shape()) return {};

  std::vector<const ViewOp*> views;
  for (Value x = a; views.size() < max_views;) {
    const auto* view = as_view(x.node());
    if (view == nullptr) break;
    views.insert(views.begin(), view);
    x = x.input();
    std::optional<View> windows = dense_view(0, x.type(), x.shape());
    for (const ViewOp* each : views) windows = windows ? each->view_of(*windows) : std::nullopt;
    if (auto found = windows ? convolution_of(x, *windows, space) : std::nullopt) return found;
  }
  return {};
}

std::string write_convolution(Exporter& out, const Convolution& convolution, Value weights) {
  const int space = convolution.input.rank() - 2;
  Shape shape(weights.shape().begin() + 3 + space, weights.shape().end());
  shape.insert(shape.begin(), weights.dim(1) * weights.dim(2));
  return out.add("Conv", {out.name_of(convolution.input), out.name_of(reshape(weights, shape))},
                 {{"group", weights.dim(1)},
                  {"kernel_shape", Shape(shape.begin() + 2, shape.end())},
                  {"strides", convolution.strides},
                  {"dilations", convolution.dilations}});
}

Axes joined(std::initializer_list<Axes> groups) {
  Axes all;
  for (const Axes& group : groups) all.append_range(group);
  return all;
}

std::string write_matrix_product(Exporter& out, Value a, Value b, const Shape& result) {
  const auto rank = static_cast<int>(result.size());
  Axes shared, rows, columns;
  for (int axis = 0; axis < rank; ++axis) {
    (b.dim(axis) == 1 ? rows : a.dim(axis) == 1 ? columns : shared).push_back(axis);
  }
  const Axes depth = axis_range(rank, a.rank());
  const auto matrices = [&](Value x, const Axes& down, const Axes& across, const Axes& absent) {
    const auto count = [&](const Axes& axes) { return count_over(x.shape(), axes); };
    Shape shape = {count(down), count(across)};
    if (!shared.empty()) shape.insert(shape.begin(), count(shared));
    return out.name_of(reshape(transpose(x, joined({shared, down, across, absent})), shape));
  };
  std::string sums =
      out.add("MatMul", {matrices(a, rows, depth, columns), matrices(b, depth, columns, rows)});
  const Axes order = joined({shared, rows, columns});
  Axes long_axes = order;
  std::erase_if(long_axes, [&](int axis) { return result[axis] == 1; });
  if (std::ranges::is_sorted(long_axes)) return out.reshaped(sums, result);
  return out.transposed(out.reshaped(sums, permuted(result, order)), inverse_permutation(order));
}

}  // namespace

Names write_product(Exporter& exporter, Node& node) {
  const Value a = node.inputs[0], b = node.inputs[1];
  const Shape& result = node.output().shape();
  if (const auto found = find_convolution(a, b, node.as<Product>()->depth_rank - 1)) {
    return {exporter.reshaped(write_convolution(exporter, *found, b), result)};
  }
  return {write_matrix_product(exporter, a, b, result)};
}

}  // namespace runnel::exporting
