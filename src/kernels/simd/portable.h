// Four lanes on the compiler's vector extensions alone, which any CPU can run.
#ifndef RUNNEL_KERNELS_SIMD_PORTABLE_H
#define RUNNEL_KERNELS_SIMD_PORTABLE_H

#include "../params/geometry.h"
#include "../support.h"

namespace runnel::kernels {
namespace {

struct Portable {
  static constexpr Geometry geometry = portable_geometry;
  using Float = float __attribute__((vector_size(16)));
  using Int = int32_t __attribute__((vector_size(16)));

  RUNNEL_INLINE static Float fma(Float a, Float b, Float c) { return a * b + c; }
  RUNNEL_INLINE static Float min(Float a, Float b) { return a < b ? a : b; }
  RUNNEL_INLINE static Float max(Float a, Float b) { return a > b ? a : b; }
  RUNNEL_INLINE static Float sqrt(Float x) {
    return Float{__builtin_sqrtf(x[0]), __builtin_sqrtf(x[1]), __builtin_sqrtf(x[2]),
                 __builtin_sqrtf(x[3])};
  }
  RUNNEL_INLINE static void store_first(float* to, Float x, int count) {
    if (count == 4) return write(to, x);
    write<float>(to, x[0]);
    if (count > 1) write<float>(to + 1, x[1]);
    if (count > 2) write<float>(to + 2, x[2]);
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
