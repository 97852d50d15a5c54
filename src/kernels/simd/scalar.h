// One float at a time: microcontrollers with no vector unit, and the end of a sum across lanes.
//
// An instruction set supplies only what the compiler's vector extensions lack:
//   fma(a, b, c)              a * b + c, fused where the hardware can
//   min(a, b), max(a, b)      NaN when b is NaN; either one when a is
//   sqrt(x)
//   store_first(to, x, count) the first 1 to all of the lanes
#ifndef RUNNEL_KERNELS_SIMD_SCALAR_H
#define RUNNEL_KERNELS_SIMD_SCALAR_H

#include "../params/geometry.h"
#include "../support.h"

namespace runnel::kernels {
namespace {

struct Scalar {
  static constexpr Geometry geometry = scalar_geometry;
  using Float = float;
  using Int = int32_t;

  RUNNEL_INLINE static Float fma(Float a, Float b, Float c) {
#ifdef __FP_FAST_FMAF
    return __builtin_fmaf(a, b, c);
#else
    return a * b + c;
#endif
  }
  RUNNEL_INLINE static Float min(Float a, Float b) { return a < b ? a : b; }
  RUNNEL_INLINE static Float max(Float a, Float b) { return a > b ? a : b; }
  RUNNEL_INLINE static Float sqrt(Float x) { return __builtin_sqrtf(x); }
  RUNNEL_INLINE static void store_first(float* to, Float x, int /*count*/) { write(to, x); }
};

}  // namespace
}  // namespace runnel::kernels

#endif
