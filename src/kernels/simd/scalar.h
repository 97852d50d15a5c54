// One float at a time: microcontrollers with no vector unit, and the end of a sum across lanes.
//
// An instruction set supplies only what the compiler's vector extensions lack:
//   fma(a, b, c)              a * b + c, fused where the hardware can
//   min(a, b), max(a, b)      NaN when b is NaN; either one when a is
//   sqrt(x)
//   store_first(to, x, count) the first 1 to all of the lanes
// For integers, with more than one lane:
//   multiply_high(a, b)            (a * b + 2^30) >> 31, for b >= 0
//   add_pair_products(sums, a, b)  adds each lane's two products of 16-bit halves, none over 2^15
//   add_byte_products(sums, a, b)  the same for its four bytes, if `has_byte_products`
//   multiply_fraction(a, b)        (a * b + 2^14) >> 15 in the low 16 bits, for 0 <= b < 2^15
//                                  and `a` a 16-bit number or a sum of such results
//   widen_bytes(from), store_first_bytes(to, x, count)
//   widen_shorts(from)             only with 4 lanes
//   look_up(table, index)          in a table of 16
//   splat_xor(word, mask)          four bytes in every lane, XOR the mask; only with a byte_offset
// With 8 lanes or more:
//   look_up_bytes(table, indices)  each byte, in a table of 256; only with 8 lanes
//   pick_from_two(vectors, index)  a look-up in two vectors
//   load_quads(place)              four lanes from each of place(0), place(1)...
//   multiply_upper(a, b)           (a * b + 2^31) >> 32
//   store_saturated(to, x, count)  the nearest int8s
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
  RUNNEL_INLINE static Float sqrt(Float x) {
    // Without -fno-math-errno, GCC's builtin would bring the C library into a bundle.
#if defined(__arm__) && defined(__ARM_FP) && !defined(__clang__)
    __asm__("vsqrt.f32 %0, %0" : "+t"(x));
    return x;
#elif defined(__riscv_fsqrt) && !defined(__clang__)
    __asm__("fsqrt.s %0, %0" : "+f"(x));
    return x;
#else
    return __builtin_sqrtf(x);
#endif
  }
  RUNNEL_INLINE static void store_first(float* to, Float x, int /*count*/) { write_aligned(to, x); }
};

}  // namespace
}  // namespace runnel::kernels

#endif
