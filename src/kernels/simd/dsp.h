// Armv7E-M's DSP extension, as on the Cortex-M4, M7 and M33: two 16-bit products an instruction.
//
// The tiles use all 14 registers. Their instructions are volatile so that they stay in order, since
// a compiler that moves a load earlier must spill a sum.
#ifndef RUNNEL_KERNELS_SIMD_DSP_H
#define RUNNEL_KERNELS_SIMD_DSP_H

#include "../dots.h"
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
  RUNNEL_INLINE static int32_t saturate(int32_t x) {
    int32_t byte;
    __asm__("ssat %0, #8, %1" : "=r"(byte) : "r"(x));
    return byte;
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
