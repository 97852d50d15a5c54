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

  /// Every CPU with AVX2 has this instruction, but its intrinsic would need one more flag.
  RUNNEL_INLINE static Float widen_halves(const void* from) {
    Float wide;
    __asm__("vcvtph2ps %1, %0" : "=x"(wide) : "xm"(read<__m128i>(from)));
    return wide;
  }

  using Short = int16_t __attribute__((vector_size(32)));
  /// vpmaddubsw saturates, so bytes are multiplied as 16-bit halves.
  static constexpr bool has_byte_products = false;

  template <class T>
  RUNNEL_INLINE static __m256i bits(T x) {
    return reinterpret<__m256i>(x);
  }
  /// The high half of (a * b + 2^(31 - Doublings)) * 2^Doublings.
  template <int Doublings>
  RUNNEL_INLINE static Int rounded_high(Int a, Int b) {
    constexpr int64_t half = int64_t{1} << (31 - Doublings);
    const __m256i even = _mm256_mul_epi32(bits(a), bits(b)) + half;
    const __m256i odd =
        _mm256_mul_epi32(_mm256_shuffle_epi32(bits(a), 0xf5), _mm256_shuffle_epi32(bits(b), 0xf5)) +
        half;
    return reinterpret<Int>(_mm256_blend_epi32(_mm256_srli_epi64(even, 32 - Doublings),
                                               Doublings == 0 ? odd : _mm256_add_epi64(odd, odd),
                                               0xaa));
  }
  RUNNEL_INLINE static Int multiply_high(Int a, Int b) { return rounded_high<1>(a, b); }
  RUNNEL_INLINE static Int multiply_upper(Int a, Int b) { return rounded_high<0>(a, b); }
  RUNNEL_INLINE static Int multiply_fraction(Int a, Int b) {
    return reinterpret<Int>(_mm256_mulhrs_epi16(bits(a), bits(b)));
  }
  RUNNEL_INLINE static Int add_pair_products(Int sums, Short a, Short b) {
    return sums + reinterpret<Int>(_mm256_madd_epi16(bits(a), bits(b)));
  }
  RUNNEL_INLINE static Int widen_bytes(const int8_t* from) {
    return reinterpret<Int>(_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(read<int64_t>(from))));
  }
  RUNNEL_INLINE static void store_saturated(Byte* to, Int x, int count) {
    const __m128i halves =
        _mm_packs_epi32(_mm256_castsi256_si128(bits(x)), _mm256_extracti128_si256(bits(x), 1));
    write_first_bytes(to, _mm_cvtsi128_si64(_mm_packs_epi16(halves, halves)), count);
  }
  RUNNEL_INLINE static void store_first_bytes(Byte* to, Int x, int count) {
    const __m256i halves = _mm256_shuffle_epi8(bits(x), _mm256_set1_epi32(0x0c080400));
    const __m128i bytes =
        _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1));
    write_first_bytes(to, _mm_cvtsi128_si64(bytes), count);
  }
  template <class Place>
  RUNNEL_INLINE static Int load_quads(Place place) {
    return reinterpret<Int>(_mm256_set_m128i(read<__m128i>(place(1)), read<__m128i>(place(0))));
  }
  RUNNEL_INLINE static Int look_up(const int32_t* table, Int index) {
    return pick_from_two(table, index);
  }
  /// 32 bytes, in a table of 256. Each shuffle covers 16 entries, and gives 0 for any other index.
  RUNNEL_INLINE static Int look_up_bytes(const Byte* table, Int indices) {
    const __m256i within_half = bits(indices & 0x7f7f7f7f);
    __m256i halves[2] = {};
    RUNNEL_UNROLL
    for (int row = 0; row < 8; ++row) {
      const __m256i column = _mm256_add_epi8(
          within_half ^ _mm256_set1_epi8(static_cast<char>(16 * row)), _mm256_set1_epi8(0x70));
      RUNNEL_UNROLL
      for (int half = 0; half < 2; ++half) {
        const auto entries = read<__m128i>(table + 16 * (8 * half + row));
        halves[half] |= _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), column);
      }
    }
    return reinterpret<Int>(_mm256_blendv_epi8(halves[0], halves[1], bits(indices)));
  }
  RUNNEL_INLINE static Int pick_from_two(const void* vectors, Int index) {
    const auto* pair = static_cast<const Byte*>(vectors);
    const auto low =
        reinterpret<Int>(_mm256_permutevar8x32_epi32(read<__m256i>(pair), bits(index)));
    const auto high =
        reinterpret<Int>(_mm256_permutevar8x32_epi32(read<__m256i>(pair + 32), bits(index)));
    return index < 8 ? low : high;
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
