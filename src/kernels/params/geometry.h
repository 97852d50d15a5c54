// Each instruction set's widths and tile shapes. There are no intrinsics here, so that any host can
// pack weights for any target.
#ifndef RUNNEL_KERNELS_PARAMS_GEOMETRY_H
#define RUNNEL_KERNELS_PARAMS_GEOMETRY_H

namespace runnel::kernels {

constexpr int max_tile_vectors = 8;

struct Geometry {
  /// Floats in a vector.
  int lanes;
  /// By a tile's width in vectors, the most rows whose sums fit in registers; 0 if none do.
  int tile_rows[max_tile_vectors + 1];
  /// The width that does the most arithmetic per load.
  int panel_vectors;
  /// The independent sums that keep the multipliers busy: their latency times their number.
  int sums_in_flight;
  /// Vectors that pass through an elementwise program together, to share its decoding.
  int map_vectors;
  /// Rows of a recurrent layer's input products that are computed at once. Enough to amortise a
  /// read of the weights where there are caches, and the least RAM where there are none.
  int hoisted_rows;
  /// Adjacent int8 products that one lane sums at once.
  int byte_group = 4;
  /// What the int8 product adds to each input: 128 where the instruction wants them unsigned.
  int byte_offset = 0;
  /// On a microcontroller, the int8 products that one step of a dot product sums; 0 on a host.
  int dot_bytes = 0;
};

constexpr Geometry avx512_geometry = {16, {0, 8, 8, 8, 6, 1, 1, 1, 1}, 4, 8, 8, 48, 4, 128};
constexpr Geometry avx2_geometry = {8, {0, 8, 6, 4, 3, 1, 1, 1, 1}, 3, 8, 8, 48};
constexpr Geometry neon_geometry = {4, {0, 8, 8, 6, 5, 1, 1, 1, 1}, 4, 8, 4, 40};
constexpr Geometry portable_geometry = {4, {0, 6, 4, 3, 2, 1, 1, 1, 1}, 3, 6, 4, 48};
constexpr Geometry helium_geometry = {4, {0, 4, 3, 2, 1, 0, 0, 0, 0}, 2, 4, 1, 1, 1, 0, 16};
constexpr Geometry dsp_geometry = {1, {0, 4, 4, 4, 4, 1, 1, 1, 1}, 4, 4, 1, 1, 1, 0, 4};
constexpr Geometry scalar_geometry = {1, {0, 4, 4, 4, 4, 0, 0, 0, 0}, 4, 4, 1, 1, 1, 0, 1};

}  // namespace runnel::kernels

#endif
