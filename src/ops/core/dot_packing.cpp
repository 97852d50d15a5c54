#include "ops/core/dot_packing.h"

#include <algorithm>

#include "graph/shape.h"
#include "kernels/params/geometry.h"

namespace runnel::ops {
namespace {

constexpr int dsp_bytes = kernels::dsp_geometry.dot_bytes;

/// Overlaid weights meet the first input of each pair less this.
constexpr int input_offset = 127;

int overlay(int8_t first, int8_t second) { return 256 * first + second; }

bool can_overlay(std::span<const int8_t> filter) {
  constexpr int64_t sum_limit = 1 << 23;
  int64_t most = 0;
  int64_t least = 0;
  for (size_t i = 0; i < filter.size(); i += 2) {
    if (overlay(filter[i], filter[i + 1]) < INT16_MIN) return false;
    (filter[i] < 0 ? most : least) += int64_t{filter[i]} * (INT8_MIN - input_offset);
    most += int64_t{std::abs(filter[i + 1])} * -INT8_MIN;
    least += int64_t{std::abs(filter[i + 1])} * INT8_MIN;
  }
  return most < sum_limit && least >= -sum_limit;
}

}  // namespace

int patch_step_bytes(int dot_bytes) { return dot_bytes == dsp_bytes ? 2 * dot_bytes : dot_bytes; }

bool can_overlay(FilterRows filters, int dot_bytes) {
  if (dot_bytes != dsp_bytes) return false;
  for (int64_t row = 0; row < filters.count(); ++row) {
    if (!can_overlay(filters[row])) return false;
  }
  return true;
}

kernels::DotTile dot_tile(int64_t rows, int64_t filters, bool overlaid, int dot_bytes) {
  // There are registers for eight sums, less those that widening plain weights takes.
  const int spared = dot_bytes == dsp_bytes && !overlaid ? 1 : 0;
  const int height = balanced(rows, 4 - spared);
  return {height, balanced(filters, height > 1 ? 2 : 8 - spared), overlaid};
}

void pack_dots(FilterRows filters, kernels::DotTile tile, int64_t pieces, int dot_bytes,
               std::vector<int8_t>& packed) {
  const int64_t piece_depth = filters.depth / pieces;
  const int64_t count = round_up(filters.count(), tile.filters);
  const size_t start = packed.size();
  packed.resize(start + count * filters.depth);
  for (int64_t row = 0; row < filters.count(); ++row) {
    for (int64_t k = 0; k < filters.depth; k += dot_bytes) {
      const int64_t within = row % tile.filters;
      int8_t* to = &packed[start + (k / piece_depth * count + row - within) * piece_depth +
                           k % piece_depth * tile.filters + within * dot_bytes];
      std::copy_n(&filters[row][k], dot_bytes, to);
      for (int i = 0; tile.overlaid && i < dot_bytes; i += 2) {
        const int half = overlay(to[i], to[i + 1]);
        to[i] = static_cast<int8_t>(half);
        to[i + 1] = static_cast<int8_t>(half >> 8);
      }
    }
  }
}

int32_t dot_correction(std::span<const int8_t> filter, kernels::DotTile tile) {
  int32_t correction = 0;
  for (size_t i = 0; tile.overlaid && i < filter.size(); i += 2)
    correction += input_offset * filter[i];
  return correction;
}

}  // namespace runnel::ops
