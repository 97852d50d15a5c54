#pragma once

#include <cstddef>
#include <memory>

namespace runnel {

/// The size of the widest vector, and of a cache line.
constexpr size_t memory_alignment = 64;

/// Aligned, uninitialised, and followed by one vector of room that kernels may read.
std::shared_ptr<std::byte> allocate_for_kernels(size_t bytes);

}  // namespace runnel
