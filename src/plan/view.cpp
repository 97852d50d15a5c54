#include "plan/view.h"

#include <algorithm>
#include <cstdlib>
#include <limits>

namespace runnel {

bool View::packs(const Axes& axes) const {
  int64_t stride = 1;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (shape[*axis] > 1 && strides[*axis] != stride) return false;
    stride *= shape[*axis];
  }
  return true;
}

Axes View::memory_order() const {
  const auto reach = [&](int axis) {
    return strides[axis] == 0 ? std::numeric_limits<int64_t>::max() : std::abs(strides[axis]);
  };
  Axes order = axis_range(0, rank());
  std::ranges::sort(
      order, [&](int a, int b) { return reach(a) != reach(b) ? reach(a) > reach(b) : a < b; });
  return order;
}

View View::transposed(const Axes& permutation) const {
  return {buffer, offset, type, permuted(shape, permutation), permuted(strides, permutation)};
}

View View::sliced(int axis, int64_t start, int64_t count, int64_t step) const {
  View result = *this;
  result.offset += start * strides[axis];
  result.shape[axis] = count;
  result.strides[axis] = count > 1 ? strides[axis] * step : 0;
  return result;
}

View View::broadcast_to(const Shape& target) const {
  View result = *this;
  result.shape = target;
  result.strides.insert(result.strides.begin(), target.size() - shape.size(), 0);
  return result;
}

std::optional<View> View::reshaped(const Shape& target) const {
  std::optional<Shape> new_strides = reshape_strides(shape, strides, target);
  if (!new_strides) return {};
  return View{buffer, offset, type, target, std::move(*new_strides)};
}

View packed_view(int buffer, DataType type, const Shape& shape, const Axes& order) {
  Shape strides(shape.size());
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = shape[*axis] > 1 ? stride : 0;
    stride *= shape[*axis];
  }
  return {buffer, 0, type, shape, std::move(strides)};
}

View dense_view(int buffer, DataType type, const Shape& shape) {
  return packed_view(buffer, type, shape, axis_range(0, static_cast<int>(shape.size())));
}

}  // namespace runnel
