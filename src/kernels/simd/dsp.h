// Armv7E-M's DSP extension, as on the Cortex-M4, M7 and M33: two 16-bit products an instruction.
//
// The tiles use all 14 registers. Their instructions are volatile so that they stay in order, since
// a compiler that moves a load earlier must spill a sum.
#ifndef RUNNEL_KERNELS_SIMD_DSP_H
#define RUNNEL_KERNELS_SIMD_DSP_H

#include "../dots.h"
#include "../integer.h"
#include "scalar.h"

namespace runnel::kernels {
namespace {

struct Dsp : Scalar {
  static constexpr Geometry geometry = dsp_geometry;
};

/// Plain weights take two instructions to widen four. Overlaid ones take one: for inputs a and b
/// with weights u and v, the stored half is 256u + v, whose low byte widens to v, and
///   (256u + v)(a - 127) + v(256b + 127 - a) = 256(u(a - 127) + vb).
/// Both factors of the patch fit 16 bits. The packer takes out the 127, and uses plain weights
/// where a half or a sum could overflow.
template <bool Overlaid>
struct Dots<Dsp, Overlaid> : Dots<Scalar> {
  static constexpr int parts = 2;
  static constexpr int word_bytes = 4;
  static constexpr int unrolled = 4;
  static constexpr int excess_bits = Overlaid ? 8 : 0;

  RUNNEL_INLINE static void spread(Byte* to, Index stride, const Byte* from) {
    const auto bytes = read_aligned<Word>(from);
    Word first, second;
    if constexpr (Overlaid) {
      constexpr uint32_t minus_127 = 0xff81ff81;
      __asm__("sxtab16 %0, %1, %2" : "=r"(first) : "r"(minus_127), "r"(bytes));
      second = bytes ^ 0x007f007f;
    } else {
      first = part_of<0>(bytes);
      second = part_of<1>(bytes);
    }
    write_aligned(to, first);
    write_aligned(to + stride, second);
  }
  template <int Bytes>
  RUNNEL_INLINE static Word next(const Byte*& from) {
    Word word;
    __asm__ volatile("ldr %0, [%1], %2" : "=r"(word), "+r"(from) : "i"(Bytes) : "memory");
    return word;
  }
  template <int Part>
  RUNNEL_INLINE static Word part_of(Word weights) {
    Word halves = weights;
    if constexpr (Part == 1) {
      __asm__ volatile("sxtb16 %0, %1" : "=r"(halves) : "r"(weights));
    } else if constexpr (!Overlaid) {
      __asm__ volatile("sxtb16 %0, %1, ror #8" : "=r"(halves) : "r"(weights));
    }
    return halves;
  }
  template <int Which, bool Starts>
  RUNNEL_INLINE static void add_dot(int32_t& sum, Word a, Word b) {
    if constexpr (Starts) {
      __asm__ volatile("smuad %0, %1, %2" : "=r"(sum) : "r"(a), "r"(b));
    } else {
      __asm__ volatile("smlad %0, %1, %2, %0" : "+r"(sum) : "r"(a), "r"(b));
    }
  }

  template <bool Rounds>
  RUNNEL_INLINE static int32_t add_high(int32_t addend, int32_t x, int32_t multiplier) {
    int32_t sum;
    if constexpr (Rounds) {
      __asm__("smmlar %0, %1, %2, %3" : "=r"(sum) : "r"(x), "r"(multiplier), "r"(addend));
    } else {
      __asm__("smmla %0, %1, %2, %3" : "=r"(sum) : "r"(x), "r"(multiplier), "r"(addend));
    }
    return sum;
  }
  RUNNEL_INLINE static int32_t saturate(int32_t x) { return __builtin_arm_ssat(x, 8); }
};

// GCC 12 finds none of these instructions for integer.h's own definitions.

template <>
RUNNEL_INLINE int32_t multiply_high<Dsp>(int32_t a, int32_t b) {
  // Doubled, b may read as 2^32 less than it is, which takes a from the upper word.
  const int32_t doubled = shift_left<Dsp>(b, 1);
  return Dots<Dsp>::add_high<true>(a & (doubled >> 31), a, doubled);
}
template <>
RUNNEL_INLINE int32_t multiply_high_shifted<Dsp>(int32_t a, int left, int32_t b) {
  return Dots<Dsp>::add_high<true>(0, shift_left<Dsp>(a, left + 1), b);
}
template <>
RUNNEL_INLINE int32_t clamp_ints<Dsp>(int32_t x, int32_t low, int32_t high) {
  if (__builtin_constant_p(low) && __builtin_constant_p(high)) {
    if (low == INT8_MIN && high == INT8_MAX) return Dots<Dsp>::saturate(x);
    if (low == INT16_MIN && high == INT16_MAX) return __builtin_arm_ssat(x, 16);
  }
  return Dots<Dsp>::clamp(x, low, high);
}

template <int Doublings>
RUNNEL_INLINE int32_t saturating_tanh(int32_t x) {
  constexpr int within_bits = 12 - Doublings;
  const int32_t sign = x >> 31;
  const int32_t size = __builtin_arm_usat((x ^ sign) - sign, within_bits + 4);
  const int32_t within = (size << (15 - within_bits)) & 0x7fff;
  const auto* cubic = reinterpret_cast<const Byte*>(tanh_cubics[0] + (size >> within_bits));
  // Hidden, these stay in one register each.
  int32_t half = 1 << 14;
  __asm__("" : "+r"(cubic));
  __asm__("" : "+r"(half));
  int32_t y = read_aligned<int32_t>(cubic + 3 * sizeof tanh_cubics[0]);
  RUNNEL_UNROLL
  for (int power = 2; power >= 0; --power)
    y = read_aligned<int32_t>(cubic + power * sizeof tanh_cubics[0]) + ((y * within + half) >> 15);
  return (y ^ sign) - sign;
}
template <>
RUNNEL_INLINE int32_t fixed_tanh<Dsp, 0>(int32_t x) {
  return saturating_tanh<0>(x);
}
template <>
RUNNEL_INLINE int32_t fixed_tanh<Dsp, 1>(int32_t x) {
  return saturating_tanh<1>(x);
}

}  // namespace
}  // namespace runnel::kernels

#endif
