#include "ops/onnx/windows.h"

#include <algorithm>

#include "ops/onnx/compose.h"

namespace runnel::onnx {

Shape sizes_attribute(const Call& call, std::string_view name, size_t count, int64_t least) {
  const Shape sizes = call.integers(name);
  if (sizes.empty()) return Shape(count, least);
  if (sizes.size() != count) {
    fail("attribute \"{}\" has {} elements, but needs {}", name, sizes.size(), count);
  }
  for (int64_t size : sizes) {
    if (size < least || size > INT32_MAX) fail("attribute \"{}\" cannot hold {}", name, size);
  }
  return sizes;
}

std::vector<WindowedAxis> stated_windows(const Call& call, const Shape& kernel) {
  const size_t count = kernel.size();
  const Shape strides = sizes_attribute(call, "strides", count, 1);
  const Shape dilations = sizes_attribute(call, "dilations", count, 1);
  const Shape pads = sizes_attribute(call, "pads", 2 * count, 0);
  if (call.text("auto_pad", "NOTSET") != "NOTSET" && pads != Shape(2 * count, 0)) {
    fail("attributes \"pads\" and \"auto_pad\" cannot be used together");
  }
  std::vector<WindowedAxis> axes;
  for (size_t index = 0; index < count; ++index) {
    const Window window{kernel[index], strides[index], dilations[index]};
    if (window.size < 1 || window.extent() > INT32_MAX) {
      fail("a kernel of {} with dilations {} is impossible", to_string(kernel),
           to_string(dilations));
    }
    axes.push_back(
        {first_spatial_axis + static_cast<int>(index), window, pads[index], pads[index + count]});
  }
  return axes;
}

std::vector<WindowedAxis> sliding_windows(const Call& call, Value x, const Shape& kernel) {
  std::vector<WindowedAxis> axes = stated_windows(call, kernel);
  const std::string mode = call.text("auto_pad", "NOTSET");
  if (!mode.starts_with("SAME")) return axes;
  for (auto& [axis, window, before, after] : axes) {
    const int64_t last_start = (divide_up(x.dim(axis), window.hop) - 1) * window.hop;
    const int64_t total = std::max<int64_t>(last_start + window.extent() - x.dim(axis), 0);
    before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    after = total - before;
  }
  return axes;
}

Value padded(Value x, const std::vector<WindowedAxis>& axes, double fill) {
  for (const WindowedAxis& each : axes) {
    if (each.before != 0 || each.after != 0) x = pad(x, each.axis, each.before, each.after, fill);
  }
  return x;
}

}  // namespace runnel::onnx
