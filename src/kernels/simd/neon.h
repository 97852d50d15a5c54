// AArch64.
#ifndef RUNNEL_KERNELS_SIMD_NEON_H
#define RUNNEL_KERNELS_SIMD_NEON_H

#include <arm_neon.h>

#include "portable.h"

namespace runnel::kernels {
namespace {

struct Neon : Portable {
  static constexpr Geometry geometry = neon_geometry;

  RUNNEL_INLINE static Float fma(Float a, Float b, Float c) { return vfmaq_f32(c, a, b); }
  RUNNEL_INLINE static Float min(Float a, Float b) { return vminq_f32(a, b); }
  RUNNEL_INLINE static Float max(Float a, Float b) { return vmaxq_f32(a, b); }
  RUNNEL_INLINE static Float sqrt(Float x) { return vsqrtq_f32(x); }
};

}  // namespace
}  // namespace runnel::kernels

#endif
