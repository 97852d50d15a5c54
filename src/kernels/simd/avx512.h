// AVX-512 F, BW, DQ and VL, with VNNI where the compiler is told of it.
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
  RUNNEL_INLINE static __mmask16 first(int count) {
    return static_cast<__mmask16>((1U << count) - 1);
  }

  RUNNEL_INLINE static Float fma(Float a, Float b, Float c) { return _mm512_fmadd_ps(a, b, c); }
  RUNNEL_INLINE static Float min(Float a, Float b) { return _mm512_maskz_min_ps(all, a, b); }
  RUNNEL_INLINE static Float max(Float a, Float b) { return _mm512_maskz_max_ps(all, a, b); }
  RUNNEL_INLINE static Float sqrt(Float x) { return _mm512_maskz_sqrt_ps(all, x); }
  RUNNEL_INLINE static void store_first(float* to, Float x, int count) {
    _mm512_mask_storeu_ps(to, first(count), x);
  }

  RUNNEL_INLINE static Float widen_halves(const void* from) {
    return _mm512_maskz_cvtph_ps(all, read<__m256i>(from));
  }

  using Short = int16_t __attribute__((vector_size(64)));

  template <class T>
  RUNNEL_INLINE static __m512i bits(T x) {
    return reinterpret<__m512i>(x);
  }
  /// The high half of (a * b + 2^(31 - Doublings)) * 2^Doublings.
  template <int Doublings>
  RUNNEL_INLINE static Int rounded_high(Int a, Int b) {
    using Long = uint64_t __attribute__((vector_size(64)));
    const auto odd_lanes = [](Int x) RUNNEL_INLINE_LAMBDA {
      return _mm512_maskz_shuffle_epi32(all, bits(x), _MM_PERM_DDBB);
    };
    const auto rounded = [](__m512i x, __m512i y) RUNNEL_INLINE_LAMBDA {
      const Long sum =
          reinterpret<Long>(_mm512_maskz_mul_epi32(0xff, x, y)) + (1U << (31 - Doublings));
      return bits(Doublings == 0 ? sum : sum + sum);
    };
    return reinterpret<Int>(_mm512_mask_shuffle_epi32(rounded(odd_lanes(a), odd_lanes(b)), 0x5555,
                                                      rounded(bits(a), bits(b)), _MM_PERM_DDBB));
  }
  RUNNEL_INLINE static Int multiply_high(Int a, Int b) { return rounded_high<1>(a, b); }
  RUNNEL_INLINE static Int multiply_upper(Int a, Int b) { return rounded_high<0>(a, b); }
  RUNNEL_INLINE static Int multiply_fraction(Int a, Int b) {
    return reinterpret<Int>(_mm512_mulhrs_epi16(bits(a), bits(b)));
  }
#ifdef __AVX512VNNI__
  static constexpr bool has_byte_products = true;
  // In assembly, since GCC 12 copies the sums to another register and back around the intrinsics.
  RUNNEL_INLINE static Int add_byte_products(Int sums, Int a, Int b) {
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
  RUNNEL_INLINE static Int add_pair_products(Int sums, Short a, Short b) {
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
#else
  static constexpr bool has_byte_products = false;
  RUNNEL_INLINE static Int add_pair_products(Int sums, Short a, Short b) {
    return sums + reinterpret<Int>(_mm512_madd_epi16(bits(a), bits(b)));
  }
#endif
  RUNNEL_INLINE static Int widen_bytes(const int8_t* from) {
    return reinterpret<Int>(_mm512_maskz_cvtepi8_epi32(all, read<__m128i>(from)));
  }
  /// In assembly, since GCC 12 would do it in a scalar register, from which a broadcast is slow.
  RUNNEL_INLINE static Int splat_xor(const void* word, Int mask) {
    Int result;
    __asm__("vpxord %1%{1to16%}, %2, %0"
            : "=v"(result)
            : "m"(*static_cast<const Packed<int32_t>*>(word)), "v"(mask));
    return result;
  }
  RUNNEL_INLINE static void store_saturated(Byte* to, Int x, int count) {
    _mm_mask_storeu_epi8(to, first(count), _mm512_maskz_cvtsepi32_epi8(all, bits(x)));
  }
  RUNNEL_INLINE static void store_first_bytes(Byte* to, Int x, int count) {
    _mm_mask_storeu_epi8(to, first(count), _mm512_maskz_cvtepi32_epi8(all, bits(x)));
  }
  RUNNEL_INLINE static Int pick_from_two(const void* vectors, Int index) {
    const auto* pair = static_cast<const Byte*>(vectors);
    return reinterpret<Int>(
        _mm512_permutex2var_epi32(read<__m512i>(pair), bits(index), read<__m512i>(pair + 64)));
  }
  template <class Place>
  RUNNEL_INLINE static Int load_quads(Place place) {
    __m512i x = _mm512_maskz_broadcast_i32x4(all, read<__m128i>(place(0)));
    RUNNEL_UNROLL
    for (int quad = 1; quad < 4; ++quad)
      x = _mm512_mask_broadcast_i32x4(x, 15 << 4 * quad, read<__m128i>(place(quad)));
    return reinterpret<Int>(x);
  }
  RUNNEL_INLINE static Int look_up(const int32_t* table, Int index) {
    return reinterpret<Int>(_mm512_maskz_permutexvar_epi32(all, bits(index), read<__m512i>(table)));
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
