// AVX-512 F, BW, DQ and VL.
#ifndef RUNNEL_KERNELS_SIMD_AVX512_H
#define RUNNEL_KERNELS_SIMD_AVX512_H

#include <immintrin.h>

#include "../params/geometry.h"
#include "../support.h"

namespace runnel::kernels {
namespace {

struct Avx512 {
  static constexpr Geometry geometry = avx512_geometry;
  using Float = float __attribute__((vector_size(64)));
  using Int = int32_t __attribute__((vector_size(64)));

  // The unmasked intrinsics start from an undefined vector, which GCC 12 warns about.
  static constexpr __mmask16 all = 0xffff;

  RUNNEL_INLINE static Float fma(Float a, Float b, Float c) { return _mm512_fmadd_ps(a, b, c); }
  RUNNEL_INLINE static Float min(Float a, Float b) { return _mm512_maskz_min_ps(all, a, b); }
  RUNNEL_INLINE static Float max(Float a, Float b) { return _mm512_maskz_max_ps(all, a, b); }
  RUNNEL_INLINE static Float sqrt(Float x) { return _mm512_maskz_sqrt_ps(all, x); }
  RUNNEL_INLINE static void store_first(float* to, Float x, int count) {
    _mm512_mask_storeu_ps(to, static_cast<__mmask16>((1U << count) - 1), x);
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
