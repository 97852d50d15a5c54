// Armv8.1-M's vector extension, with floating point. It has no division or square root, so the
// compiler does those a lane at a time.
#ifndef RUNNEL_KERNELS_SIMD_HELIUM_H
#define RUNNEL_KERNELS_SIMD_HELIUM_H

#include <arm_mve.h>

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
  RUNNEL_INLINE static Int widen_bytes(const int8_t* from) { return Int(vldrbq_s32(from)); }
  RUNNEL_INLINE static void store_first_bytes(Byte* to, Int x, int count) {
    if (__builtin_constant_p(count) && count == 4) return vstrbq_u32(to, uint32x4_t(x));
    vstrbq_p_u32(to, uint32x4_t(x), vctp32q(count));
  }
  RUNNEL_INLINE static Int look_up(const int32_t* table, Int index) {
    return Int(vldrwq_gather_shifted_offset_s32(table, uint32x4_t(index)));
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
