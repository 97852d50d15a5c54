#include "graph/memory.h"

#include <cstdlib>
#include <cstring>

#include "graph/fail.h"

namespace runnel {

std::shared_ptr<std::byte> allocate_for_kernels(size_t bytes) {
  // Aligned by hand: aligned_alloc is several times slower, and folding makes many tiny tensors.
  size_t room = bytes + 2 * memory_alignment;
  void* block = std::malloc(room);
  if (block == nullptr) fail("out of memory for {} bytes", bytes);
  void* start = block;
  auto* aligned = static_cast<std::byte*>(std::align(memory_alignment, bytes, start, room));
  std::memset(aligned + bytes, 0, memory_alignment);
  return {aligned, [block](std::byte*) { std::free(block); }};
}

}  // namespace runnel
