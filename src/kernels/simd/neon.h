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
  RUNNEL_INLINE static Float widen_halves(const void* from) {
    return vcvt_f32_f16(read<float16x4_t>(from));
  }

  RUNNEL_INLINE static Int multiply_high(Int a, Int b) { return vqrdmulhq_s32(a, b); }
  RUNNEL_INLINE static Int add_pair_products(Int sums, Short a, Short b) {
    return vpadalq_s16(sums, a * b);
  }
#ifdef __ARM_FEATURE_DOTPROD
  static constexpr bool has_byte_products = true;
  RUNNEL_INLINE static Int add_byte_products(Int sums, Int a, Int b) {
    return vdotq_s32(sums, vreinterpretq_s8_s32(a), vreinterpretq_s8_s32(b));
  }
#endif
  RUNNEL_INLINE static Int widen_bytes(const int8_t* from) {
    return vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(read<int32_t>(from))))));
  }
  RUNNEL_INLINE static Int widen_shorts(const int16_t* from) { return vmovl_s16(vld1_s16(from)); }
  RUNNEL_INLINE static void store_first_bytes(Byte* to, Int x, int count) {
    const int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(x), vdup_n_s16(0)));
    write_first_bytes(to, vget_lane_u64(vreinterpret_u64_s8(bytes), 0), count);
  }
  RUNNEL_INLINE static Int look_up(const int32_t* table, Int index) {
    const uint8x16_t bytes = vreinterpretq_u8_s32(index * 0x04040404 + 0x03020100);
    return vreinterpretq_s32_u8(
        vqtbl4q_u8(vld1q_u8_x4(reinterpret_cast<const Byte*>(table)), bytes));
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
