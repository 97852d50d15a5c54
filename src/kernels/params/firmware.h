// Kernels that a microcontroller runs in its own way, from the parameters that a host would have.
#ifndef RUNNEL_KERNELS_PARAMS_FIRMWARE_H
#define RUNNEL_KERNELS_PARAMS_FIRMWARE_H

#include "recurrent.h"
#include "windows.h"

namespace runnel::kernels {

/// Weights are packed for `recurrent_tile`, from filters in the order [unit vector][gate][lane].
/// With one lane, each start is shifted left by one more than `sum_shift`. The patch follows the
/// workspace.
struct DotRecurrentParams : IntegerRecurrentParams {};
struct OverlaidRecurrentParams : IntegerRecurrentParams {};

namespace {

/// The sums that are held at once: whole tiles, and whole vectors of any cell's gates.
constexpr int recurrent_block = 48;
constexpr DotTile recurrent_tile(bool overlaid, int dot_bytes) {
  return {1, dot_bytes == 4 && !overlaid ? 6 : 8, overlaid};
}

}  // namespace
}  // namespace runnel::kernels

#endif
