#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "graph/sparse_tensor.h"
#include "runnel/tensor.h"

namespace runnel {

/// XXH3-128, which is the same in every release and on every machine.
struct Digest {
  uint64_t low = 0;
  uint64_t high = 0;
  auto operator<=>(const Digest&) const = default;
};

Digest digest_of(std::span<const std::byte> bytes);
Digest digest_of(std::string_view text);
/// Covers the type, the shape and the elements.
Digest digest_of(const Tensor& tensor);
Digest combine(Digest first, Digest second);

/// A tensor whose elements were hashed once, at import, rather than for every plan.
struct Weights {
  Weights() = default;
  explicit Weights(Tensor values) : tensor(std::move(values)), digest(digest_of(tensor)) {}
  explicit Weights(SparseTensor values);

  const Shape& shape() const { return sparse ? sparse->shape : tensor.shape(); }
  /// Every element, or those that are listed if they are sparse.
  const Tensor& stored() const { return sparse ? sparse->values : tensor; }
  /// The row-major position of one of those.
  size_t position_of(size_t index) const { return sparse ? sparse->positions[index] : index; }
  /// Other values in the same positions.
  Weights with_stored(Tensor values) const;

  /// Empty if they are sparse. `ops::constant_of` puts either kind in a graph.
  Tensor tensor;
  std::shared_ptr<const SparseTensor> sparse;
  Digest digest;
};

}  // namespace runnel
