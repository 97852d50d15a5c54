#ifndef RUNNEL_KERNELS_PARAMS_HISTORY_H
#define RUNNEL_KERNELS_PARAMS_HISTORY_H

#include "base.h"

namespace runnel::kernels {

/// Dense rows. Counting through the ring from its oldest row and on into `frames`, tap k is the
/// `tap_rows` rows from k * `tap_spacing`. Then `frames` take the place of the oldest rows.
struct HistoryParams {
  /// `oldest` is an int32: the position of the oldest row in the ring.
  enum Operand { frames, ring, oldest, taps, operand_count };

  Index row_bytes = 0;
  Index ring_rows = 0;
  /// At most `ring_rows`.
  Index frame_rows = 0;
  Index tap_count = 0;
  Index tap_rows = 0;
  Index tap_spacing = 0;
  RUNNEL_FIELDS(row_bytes, ring_rows, frame_rows, tap_count, tap_rows, tap_spacing)
};

}  // namespace runnel::kernels

#endif
