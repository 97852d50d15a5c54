#pragma once

#include <deque>
#include <vector>

#include "engine/lockstep.h"
#include "engine/workers.h"
#include "runnel/streams.h"

namespace runnel {

struct Streams::Impl {
  /// With `may_share_steps` false, each stream always runs its own steps.
  Impl(std::vector<Stream> all, const std::shared_ptr<const Plan>& plan,
       std::shared_ptr<Workers> threads, bool may_share_steps);

  void check_index(size_t index) const;
  Status step(std::span<const size_t> which) noexcept;
  void step_share(int share, int shares) noexcept;

  std::vector<Stream> streams;
  std::vector<size_t> everyone;
  std::vector<Status> statuses;
  /// Null for one thread.
  std::shared_ptr<Workers> workers;
  /// One for each thread, or none if the streams do better alone.
  std::deque<Lockstep> groups;
  std::chrono::nanoseconds step_time{0};

  // Room for one step.
  std::vector<bool> is_chosen;
  std::vector<Execution*> chosen;
  std::vector<Status> results;
  int share_count = 1;
};

}  // namespace runnel
