#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "runnel/stream.h"

namespace runnel {

/// Independent streams of one model that can step together, which reads the weights once for many.
/// Each gets exactly the results that it would alone. Use them from one thread at a time.
class Streams {
 public:
  Streams(Streams&&) noexcept;
  Streams& operator=(Streams&&) noexcept;
  ~Streams();

  size_t size() const noexcept;
  /// For its buffers, and to reset, save, restore, flush or step it alone. Throws if there is none.
  Stream& at(size_t index);

  /// Steps every stream, with no allocation. Returns the first failure; the others still step.
  Status step() noexcept;
  /// The same for some of them. Throws, and steps none, if one is named twice or does not exist.
  Status step(std::span<const size_t> which);
  /// How a stream's part in its latest such step ended.
  Status status(size_t index) const;

 private:
  friend class Model;
  struct Impl;
  explicit Streams(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

}  // namespace runnel
