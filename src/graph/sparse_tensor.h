#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "runnel/tensor.h"

namespace runnel {

/// A tensor that is zero except at the listed positions.
struct SparseTensor {
  Shape shape;
  /// Row-major and ascending. The limit on a tensor's elements keeps them under 2^31.
  std::vector<uint32_t> positions;
  /// One for each position. Some may be zero.
  Tensor values;

  DataType type() const { return values.type(); }
};

/// The element at `index` of a list of values, and the position that it goes to.
struct Placement {
  uint32_t position;
  uint32_t index;
};

/// Takes the placements in any order. Throws if two have the same position.
SparseTensor placed(Shape shape, std::vector<Placement> placements, const Tensor& values);

/// `indices` is [count] row-major positions or [count, rank] coordinates, as in ONNX. Checks them.
SparseTensor from_indices(Shape shape, const Tensor& indices, const Tensor& values);

/// The elements of `values` at these indices, as a list.
Tensor picked(const Tensor& values, std::span<const uint32_t> indices);

/// Of the elements that are not zero. Negative zero counts as zero.
std::vector<uint32_t> nonzero_indices(const Tensor& values);
bool is_zero_at(const Tensor& values, size_t index);

SparseTensor to_sparse(const Tensor& dense);
Tensor to_dense(const SparseTensor& sparse);

}  // namespace runnel
