#pragma once

#include <atomic>
#include <chrono>

namespace runnel {

/// The threads of one model. They spin while calls keep coming, and sleep soon after they stop.
/// A child process that inherits them starts its own.
class Workers {
 public:
  using Task = void (*)(void* context, int share);

  /// Counts the caller as one, and uses no more than the CPUs that this process may run on.
  explicit Workers(int threads);
  ~Workers();
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;

  int count() const noexcept { return count_; }

  /// Runs every share at the same time, each on its own thread, and as a rule on the same one as
  /// before. Does nothing and returns false if the threads are busy, or if waking them would take
  /// longer than they would save of `work`, the time that the caller needs alone.
  bool run(int shares, Task task, void* context, std::chrono::nanoseconds work) noexcept;

 private:
  class Crew;
  Crew* crew() noexcept;

  int count_;
  std::atomic<Crew*> crew_;
};

/// Where the shares of one call to Workers::run wait for each other.
class Barrier {
 public:
  explicit Barrier(int count) : count_(count) {}
  void meet() noexcept;

 private:
  unsigned count_;
  /// On a cache line of its own, as every thread spins on it.
  alignas(64) std::atomic<uint64_t> arrivals_ = 0;
};

}  // namespace runnel
