// A ring of past frames. A step touches only the rows that it reads or replaces, so its cost does
// not grow with the length of the ring.
#ifndef RUNNEL_KERNELS_HISTORY_H
#define RUNNEL_KERNELS_HISTORY_H

#include "index.h"
#include "params/history.h"

namespace runnel::kernels {
namespace {

template <class Isa, class Params>
Outcome history(const Params& p, Operands operands) {
  const auto* frames = static_cast<const Byte*>(operands[HistoryParams::frames]);
  auto* ring = static_cast<Byte*>(operands[HistoryParams::ring]);
  auto* to = static_cast<Byte*>(operands[HistoryParams::taps]);
  const Index oldest = read_aligned<int32_t>(operands[HistoryParams::oldest]);
  // In locals, since a store of bytes might change the parameters for all the compiler knows.
  const Index row_bytes = p.row_bytes, ring_rows = p.ring_rows, frame_rows = p.frame_rows;
  const Index tap_rows = p.tap_rows, tap_spacing = p.tap_spacing;
  const auto wrapped = [&](Index row)
                           RUNNEL_INLINE_LAMBDA { return row < ring_rows ? row : row - ring_rows; };

  for (Index taps_left = p.tap_count, first = 0; taps_left > 0; --taps_left, first += tap_spacing) {
    for (Index row = first, end = first + tap_rows; row < end;) {
      Index run = end - row;
      const Byte* from = nullptr;
      if (row < ring_rows) {
        const Index place = wrapped(oldest + row);
        run = lesser(run, lesser(ring_rows - row, ring_rows - place));
        from = ring + place * row_bytes;
      } else {
        from = frames + (row - ring_rows) * row_bytes;
      }
      copy_row<Isa>(to, from, run * row_bytes);
      to += run * row_bytes;
      row += run;
    }
  }

  const Index before_wrap = lesser(frame_rows, ring_rows - oldest);
  copy_row<Isa>(ring + oldest * row_bytes, frames, before_wrap * row_bytes);
  if (before_wrap < frame_rows) {
    copy_row<Isa>(ring, frames + before_wrap * row_bytes, (frame_rows - before_wrap) * row_bytes);
  }
  write_aligned(operands[HistoryParams::oldest],
                static_cast<int32_t>(wrapped(oldest + frame_rows)));
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
