#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

namespace bench {

template <class Call>
double seconds_of(const Call& call) {
  const auto start = std::chrono::steady_clock::now();
  call();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// Seconds per call, least first, over about `seconds`. Short calls are timed in groups.
template <class Call>
std::vector<double> sorted_times(const Call& call, double seconds) {
  constexpr double group_seconds = 20e-6;
  constexpr size_t fewest_groups = 3;
  call();
  const int group = 1 + static_cast<int>(group_seconds / seconds_of(call));
  std::vector<double> times;
  while (seconds > 0 || times.size() < fewest_groups) {
    const double spent = seconds_of([&] {
      for (int i = 0; i < group; ++i) call();
    });
    times.push_back(spent / group);
    seconds -= spent;
  }
  std::ranges::sort(times);
  return times;
}

}  // namespace bench
