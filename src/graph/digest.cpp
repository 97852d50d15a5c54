#include "graph/digest.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

namespace runnel {

Digest digest_of(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.low64, hash.high64};
}

Digest digest_of(std::string_view text) { return digest_of(std::as_bytes(std::span(text))); }

Digest digest_of(const Tensor& tensor) {
  Shape header = tensor.shape();
  header.push_back(static_cast<int64_t>(tensor.type()));
  return combine(digest_of(std::as_bytes(std::span(header))), digest_of(tensor.bytes()));
}

Digest combine(Digest first, Digest second) {
  const std::array both = {first, second};
  return digest_of(std::as_bytes(std::span(both)));
}

Weights::Weights(SparseTensor values)
    : sparse(std::make_shared<const SparseTensor>(std::move(values))),
      digest(combine(combine(digest_of(std::as_bytes(std::span(sparse->shape))),
                             digest_of(std::as_bytes(std::span(sparse->positions)))),
                     digest_of(sparse->values))) {}

Weights Weights::with_stored(Tensor values) const {
  if (!sparse) return Weights(std::move(values));
  return Weights(SparseTensor{sparse->shape, sparse->positions, std::move(values)});
}

}  // namespace runnel
