// Four lanes on the compiler's vector extensions alone, which any CPU can run.
#ifndef RUNNEL_KERNELS_SIMD_PORTABLE_H
#define RUNNEL_KERNELS_SIMD_PORTABLE_H

#include "scalar.h"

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
#if __has_builtin(__builtin_elementwise_sqrt)
    return __builtin_elementwise_sqrt(x);
#elif defined(__SSE__)
    return __builtin_ia32_sqrtps(x);
#else
    return Float{Scalar::sqrt(x[0]), Scalar::sqrt(x[1]), Scalar::sqrt(x[2]), Scalar::sqrt(x[3])};
#endif
  }
  RUNNEL_INLINE static void store_first(float* to, Float x, int count) {
    if (count == 4) return write(to, x);
    write<float>(to, x[0]);
    if (count > 1) write<float>(to + 1, x[1]);
    if (count > 2) write<float>(to + 2, x[2]);
  }

  using Short = int16_t __attribute__((vector_size(16)));
  static constexpr bool has_byte_products = false;

  RUNNEL_INLINE static Int multiply_high(Int a, Int b) {
    return Int{rounded_high_half(a[0], b[0]), rounded_high_half(a[1], b[1]),
               rounded_high_half(a[2], b[2]), rounded_high_half(a[3], b[3])};
  }
  RUNNEL_INLINE static Int multiply_fraction(Int a, Int b) { return (a * b + (1 << 14)) >> 15; }
  RUNNEL_INLINE static Int add_pair_products(Int sums, Short a, Short b) {
    const auto products = reinterpret<Int>(a * b);
    return sums + (products >> 16) + (((products & 0xffff) ^ 0x8000) - 0x8000);
  }
  /// Compilers make one instruction of this, where they would widen a lane at a time.
  RUNNEL_INLINE static Int doubled(Short x) {
    return reinterpret<Int>(__builtin_shufflevector(x, x, 0, 0, 1, 1, 2, 2, 3, 3));
  }
  RUNNEL_INLINE static Int widen_bytes(const int8_t* from) {
    using Bytes = int8_t __attribute__((vector_size(16)));
    const auto x = reinterpret<Bytes>(Int{read<int32_t>(from)});
    return doubled(reinterpret<Short>(
               __builtin_shufflevector(x, x, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7))) >>
           24;
  }
  RUNNEL_INLINE static Int widen_shorts(const int16_t* from) {
    using Longs = int64_t __attribute__((vector_size(16)));
    return doubled(reinterpret<Short>(Longs{read<int64_t>(from)})) >> 16;
  }
  RUNNEL_INLINE static void store_first_bytes(Byte* to, Int x, int count) {
    for (int i = 0; i < count; ++i) to[i] = static_cast<Byte>(x[i]);
  }
  template <class Place>
  RUNNEL_INLINE static Int load_quads(Place place) {
    return read_aligned<Int>(place(0));
  }
  RUNNEL_INLINE static Int look_up(const int32_t* table, Int index) {
    return Int{table[index[0]], table[index[1]], table[index[2]], table[index[3]]};
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
