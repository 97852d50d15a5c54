// The sliding windows that convolution and pooling describe with the same attributes.
#pragma once

#include <string_view>
#include <vector>

#include "ops/core/view.h"
#include "ops/onnx/call.h"

namespace runnel::onnx {

/// Tensors are [batch, channels, space...].
constexpr int first_spatial_axis = 2;

struct WindowedAxis {
  int axis;
  ops::Window window;
  int64_t before = 0;
  int64_t after = 0;
};

/// An attribute with `count` sizes of at least `least`, which is also their default.
Shape sizes_attribute(const Call& call, std::string_view name, size_t count, int64_t least);

/// Each spatial axis with the strides, dilations and pads that the attributes state.
std::vector<WindowedAxis> stated_windows(const Call& call, const Shape& kernel);
/// The same, with `auto_pad` worked out for the input x.
std::vector<WindowedAxis> sliding_windows(const Call& call, Value x, const Shape& kernel);
Value padded(Value x, const std::vector<WindowedAxis>& axes, double fill);

/// Convolves x with `weights`, which are inputs 0 and `weights_index` or were made from them.
Value convolve_inputs(const Call& call, Value x, Value weights, size_t weights_index);

constexpr std::string_view convolution_attributes =
    "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID dilations group kernel_shape pads strides";

}  // namespace runnel::onnx
