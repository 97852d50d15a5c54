#include <algorithm>

#include "ops/onnx/compose.h"
#include "ops/onnx/windows.h"

namespace runnel::onnx {
namespace {

Shape kernel_of(const Call& call, size_t weights_index) {
  const int rank = call.input_of_rank(0, first_spatial_axis + 1).rank();
  const Shape& weights = call.input_of_rank(weights_index, rank, rank).shape();
  const Shape kernel(weights.begin() + first_spatial_axis, weights.end());
  if (call.attribute("kernel_shape", kernel) != kernel) {
    fail("kernel_shape is {}, but the weights have shape {}",
         to_string(call.integers("kernel_shape")), to_string(weights));
  }
  return kernel;
}

int64_t groups_of(const Call& call, Value weights) {
  const int64_t groups = call.integer("group", 1);
  if (groups < 1 || groups > INT32_MAX || weights.dim(0) % groups != 0) {
    fail("weights of shape {} do not divide into {} groups", to_string(weights.shape()), groups);
  }
  return groups;
}

void check_channels(const Call& call, int64_t expected) {
  if (const int64_t channels = call.input(0).dim(1); channels != expected) {
    fail("input \"{}\" has {} channels, but the weights expect {}", call.input_name(0), channels,
         expected);
  }
}

Value convolve_windows(Value x, Value weights, const std::vector<WindowedAxis>& axes,
                       int64_t groups) {
  Shape strides, dilations;
  for (const WindowedAxis& each : axes) {
    strides.push_back(each.window.hop);
    dilations.push_back(each.window.dilation);
  }
  return convolve(padded(x, axes, 0), weights, strides, dilations, groups);
}

/// Each element of the bias serves `repeats` channels in a row.
Value with_bias(const Call& call, Value y, int64_t repeats = 1) {
  if (!call.has_input(2)) return y;
  const Value bias = vector_input(call, 2, y.dim(1) / repeats, "filters");
  return y + align_to_axis(repeat_elements(bias, 0, repeats), 1, y.rank());
}

Operands convolution(const Call& call) {
  return {with_bias(call, convolve_inputs(call, call.floating_input(0), call.input(1), 1))};
}

/// The part of a transposed convolution's full result that is kept along one axis.
struct Crop {
  int64_t start;
  int64_t length;
};

std::vector<Crop> transposed_crops(const Call& call, const std::vector<WindowedAxis>& axes) {
  const size_t count = axes.size();
  const Shape extra = sizes_attribute(call, "output_padding", count, 0);
  const Shape stated = sizes_attribute(call, "output_shape", count, 1);
  const bool is_stated = !call.integers("output_shape").empty();
  const std::string mode = call.text("auto_pad", "NOTSET");
  std::vector<Crop> crops;
  for (size_t index = 0; index < count; ++index) {
    const auto& [axis, window, before, after] = axes[index];
    const int64_t input = call.input(0).dim(axis);
    const int64_t full = (input - 1) * window.hop + window.extent() + extra[index];
    Crop crop{before, full - before - after};
    if (is_stated || mode.starts_with("SAME")) {
      crop.length = is_stated ? stated[index] : input * window.hop;
      const int64_t excess = std::max<int64_t>(full - crop.length, 0);
      crop.start = mode == "SAME_UPPER" ? excess / 2 : excess - excess / 2;
    }
    if (crop.length < 1 || crop.length > INT32_MAX) {
      fail("axis {} of the output would have length {}", axis, crop.length);
    }
    crops.push_back(crop);
  }
  return crops;
}

/// Output q * hop + phase takes only every hop-th tap, so each phase becomes a filter of its own.
Value split_phases(Value weights, int axis, const Window& window) {
  if (window.dilation > 1) {
    const Value spaced = pad(unsqueeze(weights, axis + 1), axis + 1, 0, window.dilation - 1);
    weights = slice(merge_axes(spaced, axis, axis + 2), axis, 0, window.extent());
  }
  const int64_t taps = divide_up(window.extent(), window.hop);
  weights = pad(weights, axis, 0, taps * window.hop - window.extent());
  return merge_axes(move_axis(split_axis(weights, axis, taps, window.hop), axis + 1, 1), 0, 2);
}

Value interleave_phases(Value y, int axis, int64_t hop) {
  if (hop == 1) return y;
  return merge_axes(move_axis(split_axis(y, 1, y.dim(1) / hop, hop), 2, axis + 1), axis, axis + 2);
}

/// An ordinary convolution gives every phase of the output, so the input is never spread out with
/// zeros and no product is wasted on them.
Operands transposed_convolution(const Call& call) {
  const std::vector<WindowedAxis> axes = stated_windows(call, kernel_of(call, 1));
  const std::vector<Crop> crops = transposed_crops(call, axes);
  const Value x = call.floating_input(0);
  Value weights = call.input(1);
  const int64_t groups = groups_of(call, weights);
  check_channels(call, weights.dim(0));
  weights = merge_axes(move_axis(split_axis(weights, 0, groups, x.dim(1) / groups), 2, 1), 0, 2);

  std::vector<WindowedAxis> direct;
  int64_t phases = 1;
  for (size_t index = 0; index < axes.size(); ++index) {
    const auto& [axis, window, before, after] = axes[index];
    if (window.hop > 1) weights = split_phases(weights, axis, window);
    weights = reverse(weights, axis);
    phases = element_count(Shape{phases, window.hop});
    const Window taps{weights.dim(axis), 1, window.hop > 1 ? 1 : window.dilation};
    const auto [start, length] = crops[index];
    direct.push_back({axis, taps, taps.extent() - 1 - start / window.hop,
                      divide_up(start + length, window.hop) - x.dim(axis)});
  }

  Value y = with_bias(call, convolve_windows(x, weights, direct, groups), phases);
  for (size_t index = axes.size(); index-- > 0;) {
    const int axis = axes[index].axis;
    const int64_t hop = axes[index].window.hop;
    y = slice(interleave_phases(y, axis, hop), axis, crops[index].start % hop, crops[index].length);
  }
  return {y};
}

constexpr Operator convolution_table[] = {
    {"Conv", convolution, 3, convolution_attributes},
    {"ConvTranspose", transposed_convolution, 3,
     "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape output_padding "
     "output_shape pads strides"},
};

}  // namespace

Value convolve_inputs(const Call& call, Value x, Value weights, size_t weights_index) {
  const Shape kernel = kernel_of(call, weights_index);
  const int64_t groups = groups_of(call, weights);
  check_channels(call, weights.dim(1) * groups);
  return convolve_windows(x, weights, sliding_windows(call, x, kernel), groups);
}

Family convolution_family() { return {"Convolution", convolution_table}; }

}  // namespace runnel::onnx
