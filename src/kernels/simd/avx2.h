// AVX2 with FMA.
#ifndef RUNNEL_KERNELS_SIMD_AVX2_H
#define RUNNEL_KERNELS_SIMD_AVX2_H

#include <immintrin.h>

#include "portable.h"

namespace runnel::kernels {
namespace {

struct Avx2 {
  static constexpr Geometry geometry = avx2_geometry;
  using Float = float __attribute__((vector_size(32)));
  using Int = int32_t __attribute__((vector_size(32)));

  RUNNEL_INLINE static Float fma(Float a, Float b, Float c) { return _mm256_fmadd_ps(a, b, c); }
  RUNNEL_INLINE static Float min(Float a, Float b) { return _mm256_min_ps(a, b); }
  RUNNEL_INLINE static Float max(Float a, Float b) { return _mm256_max_ps(a, b); }
  RUNNEL_INLINE static Float sqrt(Float x) { return _mm256_sqrt_ps(x); }
  /// In halves, since masked stores are microcoded on AMD's cores before Zen 4.
  RUNNEL_INLINE static void store_first(float* to, Float x, int count) {
    if (count == 8) return write(to, x);
    Portable::Float rest = _mm256_castps256_ps128(x);
    if (count > 4) {
      write(to, rest);
      rest = _mm256_extractf128_ps(x, 1);
      to += 4;
      count -= 4;
    }
    Portable::store_first(to, rest, count);
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
