// Armv8.1-M's vector extension, with floating point. It has no division or square root, so the
// compiler does those a lane at a time.
#ifndef RUNNEL_KERNELS_SIMD_HELIUM_H
#define RUNNEL_KERNELS_SIMD_HELIUM_H

#include <arm_mve.h>

#include "../dots.h"
#include "../integer.h"
#include "portable.h"

namespace runnel::kernels {
namespace {

struct Helium : Portable {
  static constexpr Geometry geometry = helium_geometry;

  RUNNEL_INLINE static Float fma(Float a, Float b, Float c) {
    return Float(vfmaq_f32(float32x4_t(c), float32x4_t(a), float32x4_t(b)));
  }
  RUNNEL_INLINE static void store_first(float* to, Float x, int count) {
    if (__builtin_constant_p(count) && count == 4) return vstrwq_f32(to, float32x4_t(x));
    vstrwq_p_f32(to, float32x4_t(x), vctp32q(count));
  }

  RUNNEL_INLINE static Int multiply_high(Int a, Int b) {
    return Int(vqrdmulhq_s32(int32x4_t(a), int32x4_t(b)));
  }
  RUNNEL_INLINE static Int multiply_fraction(Int a, Int b) { return multiply_high(a, b << 16); }
  RUNNEL_INLINE static Int widen_bytes(const int8_t* from) { return Int(vldrbq_s32(from)); }
  RUNNEL_INLINE static Int widen_shorts(const int16_t* from) { return Int(vldrhq_s32(from)); }
  RUNNEL_INLINE static void store_first_bytes(Byte* to, Int x, int count) {
    if (__builtin_constant_p(count) && count == 4) return vstrbq_u32(to, uint32x4_t(x));
    vstrbq_p_u32(to, uint32x4_t(x), vctp32q(count));
  }
  RUNNEL_INLINE static Int look_up(const int32_t* table, Int index) {
    return Int(vldrwq_gather_shifted_offset_s32(table, uint32x4_t(index)));
  }
};

/// Sixteen products an instruction, summed into one of the eight even core registers. Left to
/// choose among those, GCC 12 and Clang 19 both move sums in and out of them at each step.
template <>
struct Dots<Helium> {
  using Word = int8x16_t;
  using Int = Helium::Int;
  static constexpr int parts = 1;
  static constexpr int word_bytes = 16;
  static constexpr int unrolled = 8;
  static constexpr int excess_bits = 0;

  RUNNEL_INLINE static void spread(Byte* to, Index /*stride*/, const Byte* from) {
    vstrbq_u8(to, vldrbq_u8(from));
  }
  template <int Bytes>
  RUNNEL_INLINE static Word next(const Byte*& from) {
    Word word;
    __asm__ volatile("vldrb.8 %q0, [%1], %2" : "=w"(word), "+r"(from) : "i"(Bytes) : "memory");
    return word;
  }
  template <int Part>
  RUNNEL_INLINE static Word part_of(Word weights) {
    return weights;
  }
  template <int Which, bool Starts>
  RUNNEL_INLINE static void add_dot(int32_t& sum, Word a, Word b) {
#define RUNNEL_SUM_IN(which, name)                                                \
  if constexpr (Which == (which)) {                                               \
    register int32_t held __asm__(name) = Starts ? 0 : sum;                       \
    if constexpr (Starts) {                                                       \
      __asm__ volatile("vmladav.s8 %0, %q1, %q2" : "=r"(held) : "w"(a), "w"(b));  \
    } else {                                                                      \
      __asm__ volatile("vmladava.s8 %0, %q1, %q2" : "+r"(held) : "w"(a), "w"(b)); \
    }                                                                             \
    sum = held;                                                                   \
  }
    // clang-format off
    RUNNEL_SUM_IN(0, "r0") RUNNEL_SUM_IN(1, "r2") RUNNEL_SUM_IN(2, "r4") RUNNEL_SUM_IN(3, "r6")
    RUNNEL_SUM_IN(4, "r8") RUNNEL_SUM_IN(5, "r10") RUNNEL_SUM_IN(6, "r12") RUNNEL_SUM_IN(7, "lr")
    // clang-format on
#undef RUNNEL_SUM_IN
  }

  template <Index Bytes>
  RUNNEL_INLINE static Int next_widened(const Byte*& from) {
    constexpr Index longest_step = 127;
    Int x;
    if constexpr (Bytes >= -longest_step && Bytes <= longest_step) {
      __asm__ volatile("vldrb.s32 %q0, [%1], %2" : "=w"(x), "+l"(from) : "i"(Bytes) : "memory");
    } else {
      __asm__ volatile("vldrb.s32 %q0, [%1]" : "=w"(x) : "l"(from) : "memory");
      from += Bytes;
    }
    return x;
  }
  RUNNEL_INLINE static void pin(Int& x) { __asm__ volatile("" : "+w"(x)); }

  template <bool Rounds>
  RUNNEL_INLINE static Int add_high(Int addend, Int x, Int multiplier) {
    const auto a = int32x4_t(x), b = int32x4_t(multiplier);
    return addend + Int(Rounds ? vqrdmulhq_s32(a, b) : vqdmulhq_s32(a, b));
  }
  /// The records hold the count negated.
  RUNNEL_INLINE static Int shift_right(Int x, Int negated) {
    return Int(vshlq_s32(int32x4_t(x), int32x4_t(negated)));
  }
  RUNNEL_INLINE static Int clamp(Int x, int32_t low, int32_t high) {
    return Int(vminq_s32(vmaxq_s32(int32x4_t(x), vdupq_n_s32(low)), vdupq_n_s32(high)));
  }
  /// Only the lowest byte of each lane counts. Unlike a clamp, this takes no register.
  RUNNEL_INLINE static Int saturate(Int x) {
    __asm__("vqmovnb.s32 %q0, %q0\n\tvqmovnb.s16 %q0, %q0" : "+w"(x));
    return x;
  }
};

template <>
RUNNEL_INLINE Helium::Int clamp_ints<Helium>(Helium::Int x, int32_t low, int32_t high) {
  return Dots<Helium>::clamp(x, low, high);
}
template <>
RUNNEL_INLINE void store_saturated<Helium>(Byte* to, Helium::Int x, int count) {
  Helium::store_first_bytes(to, Dots<Helium>::saturate(x), count);
}

}  // namespace
}  // namespace runnel::kernels

#endif
