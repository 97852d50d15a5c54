#pragma once

#include "kernels/params/geometry.h"

namespace runnel {

/// What a plan needs to know of the machine that it is for.
struct Target {
  const char* name;
  kernels::Geometry geometry;

  /// Of every buffer; also how far a kernel may read past the end of one.
  constexpr int vector_bytes() const { return geometry.lanes * 4; }
};

inline constexpr Target portable_target = {"portable", kernels::portable_geometry};
inline constexpr Target neon_target = {"neon", kernels::neon_geometry};
inline constexpr Target avx2_target = {"avx2", kernels::avx2_geometry};
inline constexpr Target avx512_target = {"avx512", kernels::avx512_geometry};

}  // namespace runnel
