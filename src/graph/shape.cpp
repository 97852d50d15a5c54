#include "graph/shape.h"

#include <algorithm>
#include <numeric>

#include "graph/fail.h"

namespace runnel {

bool is_zeros(const Tensor& tensor) {
  return std::ranges::all_of(tensor.bytes(), [](std::byte byte) { return byte == std::byte{0}; });
}

bool fits(std::span<const int64_t> shape, const TensorInfo& input) {
  const auto is_allowed = [](int64_t size, int64_t fixed) { return fixed < 0 || size == fixed; };
  return !input.has_rank || std::ranges::equal(shape, input.shape, is_allowed);
}

Axes axis_range(int first, int end) {
  Axes axes(std::max(end - first, 0));
  std::ranges::iota(axes, first);
  return axes;
}

Axes inverse_permutation(const Axes& permutation) {
  Axes inverse(permutation.size());
  for (size_t i = 0; i < permutation.size(); ++i) inverse[permutation[i]] = static_cast<int>(i);
  return inverse;
}

Axes moved_last(Axes order, const Axes& last) {
  std::erase_if(order, [&](int axis) { return std::ranges::contains(last, axis); });
  order.append_range(last);
  return order;
}

Shape permuted(const Shape& values, const Axes& permutation) {
  Shape result(permutation.size());
  std::ranges::transform(permutation, result.begin(), [&](int axis) { return values[axis]; });
  return result;
}

int64_t count_over(const Shape& shape, const Axes& axes) {
  return element_count(permuted(shape, axes));
}

Shape with_size(Shape shape, int axis, int64_t size) {
  shape[axis] = size;
  return shape;
}

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size());
  std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), int64_t{1},
                      std::multiplies{});
  return strides;
}

Shape broadcast_shapes(const Shape& first, const Shape& second) {
  Shape result = first.size() < second.size() ? second : first;
  const Shape& other = first.size() < second.size() ? first : second;
  auto size = result.rbegin();
  for (auto other_size = other.rbegin(); other_size != other.rend(); ++other_size, ++size) {
    if (*size != 1 && *other_size != 1 && *size != *other_size) {
      fail("shapes {} and {} cannot be broadcast together", to_string(first), to_string(second));
    }
    if (*size == 1) *size = *other_size;
  }
  return result;
}

std::vector<AxisGroup> reshape_groups(const Shape& from, const Shape& to) {
  std::vector<AxisGroup> groups;
  const auto from_rank = static_cast<int>(from.size());
  for (int i = 0, j = 0;;) {
    while (i < from_rank && from[i] == 1) ++i;
    if (i == from_rank) return groups;
    while (to[j] == 1) ++j;
    const int from_begin = i;
    const int to_begin = j;
    for (int64_t from_count = from[i++], to_count = to[j++]; from_count != to_count;) {
      from_count < to_count ? from_count *= from[i++] : to_count *= to[j++];
    }
    groups.push_back({from_begin, i, to_begin, j});
  }
}

std::optional<int> axis_before_reshape(const Shape& from, const Shape& to, int axis) {
  for (const AxisGroup& group : reshape_groups(from, to)) {
    if (group.to_begin == axis && group.to_end == axis + 1 && from[group.from_begin] == to[axis]) {
      return group.from_begin;
    }
  }
  return {};
}

std::optional<Shape> reshape_repeated(const Shape& repeated, const Shape& from, const Shape& to) {
  Shape result(to.size(), 1);
  for (const auto [from_begin, from_end, to_begin, to_end] : reshape_groups(from, to)) {
    const auto sizes = std::span(repeated).subspan(from_begin, from_end - from_begin);
    if (element_count(sizes) == 1) continue;
    if (!std::equal(sizes.begin(), sizes.end(), from.begin() + from_begin)) return {};
    std::copy(to.begin() + to_begin, to.begin() + to_end, result.begin() + to_begin);
  }
  return result;
}

std::optional<Shape> reshape_strides(const Shape& from, const Shape& strides, const Shape& to) {
  Shape result(to.size());
  if (std::ranges::contains(from, 0)) return result;
  for (const AxisGroup& group : reshape_groups(from, to)) {
    int64_t stride = strides[group.from_end - 1];
    int64_t expected = stride;
    for (int axis = group.from_end - 1; axis >= group.from_begin; --axis) {
      if (from[axis] != 1 && strides[axis] != expected) return {};
      expected *= from[axis];
    }
    for (int axis = group.to_end - 1; axis >= group.to_begin; --axis) {
      result[axis] = to[axis] == 1 ? 0 : stride;
      stride *= to[axis];
    }
  }
  return result;
}

}  // namespace runnel
