// Chooses the cheapest way to round a microcontroller's sums that still gives the exact bytes, from
// the range that each channel's weights allow its sum.
#pragma once

#include <span>
#include <vector>

#include "kernels/params/integer.h"
#include "kernels/params/product.h"
#include "kernels/params/windows.h"

namespace runnel::ops {

struct ChannelSum {
  std::span<const int8_t> filter;
  int32_t start = 0;
  /// What the kernel's sum lacks.
  int32_t correction = 0;
  kernels::Rescale rescale;
};

struct Records {
  kernels::Requantisation requantisation;
  /// Equally many for each group.
  std::vector<int32_t> words;
};

/// `params` gives the rounding, the zero point and the bounds.
Records records_for(std::span<const ChannelSum> channels, int64_t groups,
                    const kernels::IntegerProductParams& params, int lanes);

}  // namespace runnel::ops
