// Lays out int8 filters for a microcontroller's dot products: see kernels/dots.h.
#pragma once

#include <span>
#include <vector>

#include "kernels/params/windows.h"

namespace runnel::ops {

/// Row-major, and `depth` is whole steps.
struct FilterRows {
  std::span<const int8_t> weights;
  int64_t depth;

  int64_t count() const { return std::ssize(weights) / depth; }
  std::span<const int8_t> operator[](int64_t row) const {
    return weights.subspan(row * depth, depth);
  }
};

/// The bytes that one step of one row takes in a patch.
int patch_step_bytes(int dot_bytes);

/// Whether the filters fit the Cortex-M4's faster form.
bool can_overlay(FilterRows filters, int dot_bytes);

/// The tile for so many rows of input and filters.
kernels::DotTile dot_tile(int64_t rows, int64_t filters, bool overlaid, int dot_bytes);

/// Appends the filters as [piece][tile][step][filter][byte], with zeros to fill the last tile.
void pack_dots(FilterRows filters, kernels::DotTile tile, int64_t pieces, int dot_bytes,
               std::vector<int8_t>& packed);

/// What the tile's sum with this filter lacks.
int32_t dot_correction(std::span<const int8_t> filter, kernels::DotTile tile);

}  // namespace runnel::ops
