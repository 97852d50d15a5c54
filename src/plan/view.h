#pragma once

#include <cstdint>
#include <optional>

#include "graph/shape.h"

namespace runnel {

/// Where a tensor's elements lie in one of a plan's buffers. Offset and strides count elements.
struct View {
  int buffer = -1;
  int64_t offset = 0;
  DataType type = DataType::float32;
  Shape shape;
  /// 0 along an axis of length 1.
  Shape strides;

  bool operator==(const View&) const = default;
  int rank() const { return static_cast<int>(shape.size()); }
  bool is_contiguous_along(int axis) const { return shape[axis] <= 1 || strides[axis] == 1; }
  /// Whether these axes, outermost first, together make one run of adjacent elements.
  bool packs(const Axes& axes) const;
  /// Row-major with no gaps.
  bool is_dense() const { return packs(axis_range(0, rank())); }
  /// Its axes from the longest stride to the shortest. Those with no stride come first.
  Axes memory_order() const;

  View transposed(const Axes& permutation) const;
  View sliced(int axis, int64_t start, int64_t count, int64_t step = 1) const;
  View broadcast_to(const Shape& target) const;
  std::optional<View> reshaped(const Shape& target) const;
};

/// A view with no gaps whose axes lie in `order`, outermost first.
View packed_view(int buffer, DataType type, const Shape& shape, const Axes& order);
View dense_view(int buffer, DataType type, const Shape& shape);

}  // namespace runnel
