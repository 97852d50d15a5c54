#pragma once

#include "kernels/params/geometry.h"

namespace runnel {

/// What a plan needs to know of the machine that it is for.
struct Target {
  const char* name;
  kernels::Geometry geometry;
  /// VNNI, or Arm's dot product.
  bool has_byte_products = false;

  /// How far a kernel may read past the end of a buffer.
  constexpr int vector_bytes() const { return geometry.lanes * 4; }
  /// Of every buffer: enough for a vector, and for the widest element.
  constexpr int alignment() const { return vector_bytes() > 8 ? vector_bytes() : 8; }
};

inline constexpr Target portable_target = {"portable", kernels::portable_geometry};
inline constexpr Target neon_target = {"neon", kernels::neon_geometry};
inline constexpr Target neon_dot_target = {"neon", kernels::neon_geometry, true};
inline constexpr Target avx2_target = {"avx2", kernels::avx2_geometry};
inline constexpr Target avx512_target = {"avx512", kernels::avx512_geometry};
inline constexpr Target avx512_vnni_target = {"avx512", kernels::avx512_geometry, true};

inline constexpr Target cortex_m0_target = {"cortex-m0", kernels::scalar_geometry};
inline constexpr Target cortex_m4_target = {"cortex-m4", kernels::dsp_geometry};
inline constexpr Target cortex_m55_target = {"cortex-m55", kernels::helium_geometry};
inline constexpr Target riscv32_target = {"riscv32", kernels::scalar_geometry};

}  // namespace runnel
