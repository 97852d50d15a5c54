#pragma once

#include <vector>

#include "plan/plan.h"

namespace runnel {

/// The first and last step that touch a buffer. A loop counts as touching all that it carries.
struct Lifetime {
  static constexpr size_t never = SIZE_MAX;
  size_t first = never;
  size_t last = 0;
};
std::vector<Lifetime> lifetimes_of(const Plan& plan);
/// For each step, the bytes of the scratch buffers that are alive, as if none shared memory.
std::vector<size_t> live_scratch_bytes(const Plan& plan);

/// Makes `next` the same memory as `current` if that cannot spoil a read of `current`.
bool update_in_place(Plan& plan, const std::vector<Lifetime>& lifetimes, int current, int next);

/// Gives every buffer an offset, sharing scratch among those that are never alive together, and
/// sets the regions' sizes.
void place_buffers(Plan& plan);

}  // namespace runnel
