#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "runnel/tensor.h"

namespace runnel {

using Axes = std::vector<int>;

/// The most axes that a tensor of a model may have.
constexpr int max_rank = 8;

constexpr int64_t divide_up(int64_t value, int64_t divisor) {
  return (value + divisor - 1) / divisor;
}
constexpr int64_t round_up(int64_t value, int64_t multiple) {
  return divide_up(value, multiple) * multiple;
}
/// The size of the fewest equal pieces, none longer than `most`, that cover `total`.
constexpr int balanced(int64_t total, int most) {
  return static_cast<int>(divide_up(total, divide_up(total, most)));
}

constexpr bool is_floating(DataType type) {
  return type == DataType::float32 || type == DataType::float16 || type == DataType::float64;
}

constexpr bool is_signed_integer(DataType type) {
  using enum DataType;
  return type == int8 || type == int16 || type == int32 || type == int64;
}

/// Whether every byte is 0.
bool is_zeros(const Tensor& tensor);
/// Whether the shape is the input's wherever that is fixed.
bool fits(std::span<const int64_t> shape, const TensorInfo& input);

/// `first`, `first + 1`, ... up to but excluding `end`.
Axes axis_range(int first, int end);
Axes inverse_permutation(const Axes& permutation);
/// `order` with the axes of `last` taken out and put at the end.
Axes moved_last(Axes order, const Axes& last);
Shape with_size(Shape shape, int axis, int64_t size);
Shape permuted(const Shape& values, const Axes& permutation);
/// The product of those axes' lengths.
int64_t count_over(const Shape& shape, const Axes& axes);
/// Row-major strides, in elements.
Shape dense_strides(const Shape& shape);
/// NumPy's rule. Throws with both shapes when they do not match.
Shape broadcast_shapes(const Shape& first, const Shape& second);

/// Axes [from_begin, from_end) of one shape hold the same elements as [to_begin, to_end) of
/// another.
struct AxisGroup {
  int from_begin, from_end, to_begin, to_end;
};
/// The smallest groups of a reshape between non-empty shapes. Each begins and ends with an axis
/// longer than 1; axes of length 1 between groups belong to none.
std::vector<AxisGroup> reshape_groups(const Shape& from, const Shape& to);

/// The axis of `from` that a reshape carries over whole as `axis`, which is longer than 1.
std::optional<int> axis_before_reshape(const Shape& from, const Shape& to, int axis);

/// For a tensor of shape `repeated` that broadcasts to `from`: the shape in which it broadcasts to
/// the reshape `to`. Empty if the reshape mixes repeated axes with others.
std::optional<Shape> reshape_repeated(const Shape& repeated, const Shape& from, const Shape& to);

/// The strides that give the same elements under another shape, if there are any.
std::optional<Shape> reshape_strides(const Shape& from, const Shape& strides, const Shape& to);

}  // namespace runnel
