// The rows of a batch whose sequences differ in length. Sorted longest first, those that still run
// at any step are the first few, in either direction, so products stay dense and stop short.
#ifndef RUNNEL_KERNELS_RAGGED_H
#define RUNNEL_KERNELS_RAGGED_H

#include "support.h"

namespace runnel::kernels {
namespace {

/// Rows are numbered as the workspace holds them. Only a ragged batch's are out of order.
template <class Params>
struct RowOrder {
  const Params& p;
  const Byte* mask;
  /// For each row, its place in the operands; then room for as many lengths.
  float* words;

  RUNNEL_INLINE Index source(Index row) const {
    return p.is_ragged ? read_aligned<int32_t>(words + row) : row;
  }
  RUNNEL_INLINE bool is_active(Index time, Index row) const {
    return !p.has_mask || mask[time * p.mask_stride[0] + source(row) * p.mask_stride[1]] != 0;
  }
  /// Up to the last active row. A mask with holes leaves some of these inactive.
  RUNNEL_INLINE Index rows_at(Index time) const {
    Index rows = p.batch;
    while (p.is_ragged && rows > 0 && !is_active(time, rows - 1)) --rows;
    return rows;
  }

  /// Takes time in proportion to the mask's size.
  RUNNEL_OUT_OF_LINE void sort() const {
    float* lengths = words + p.batch;
    for (Index row = 0; row < p.batch; ++row) {
      int32_t length = 0;
      for (Index time = 0; time < p.steps; ++time)
        length += mask[time * p.mask_stride[0] + row * p.mask_stride[1]] != 0;
      write_aligned(lengths + row, length);
    }
    for (Index length = p.steps, placed = 0; placed < p.batch; --length) {
      for (Index row = 0; row < p.batch; ++row) {
        if (read_aligned<int32_t>(lengths + row) == length)
          write_aligned(words + placed++, static_cast<int32_t>(row));
      }
    }
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
