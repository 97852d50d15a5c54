// Timing a stream's steps and layers.
#pragma once

#include <chrono>
#include <vector>

#include "runnel/stream.h"

namespace runnel::cli {

using Clock = std::chrono::steady_clock;
double microseconds_since(Clock::time_point start);

void fill_with_noise(Stream& stream);
/// The microseconds of each step taken in about so many seconds, sorted.
std::vector<double> time_steps(Stream& stream, double seconds);
/// The microseconds of each layer, over about so many steps.
std::vector<double> time_layers(Stream& stream, size_t steps);

inline double rate_of(int64_t macs, double microseconds) {
  return microseconds > 0 ? static_cast<double>(macs) / microseconds : 0;
}

}  // namespace runnel::cli
