#ifndef RUNNEL_KERNELS_CHECKSUM_H
#define RUNNEL_KERNELS_CHECKSUM_H

#include "support.h"

namespace runnel::kernels {
namespace {

/// FNV-1a, which takes a few bytes of code and no table. It finds mistakes, not forgeries.
inline uint32_t checksum(const Byte* bytes, size_t count) {
  uint32_t sum = 2166136261U;
  for (size_t i = 0; i < count; ++i) sum = (sum ^ bytes[i]) * 16777619U;
  return sum;
}

}  // namespace
}  // namespace runnel::kernels

#endif
