#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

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

  Tensor tensor;
  Digest digest;
};

}  // namespace runnel
