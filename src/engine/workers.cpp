#include "engine/workers.h"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <thread>

#include "graph/fail.h"
#include "kernels/denormals.h"

namespace runnel {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

/// Left alone, pthreadpool spins for over 10 ms, which is a large part of an audio frame.
constexpr auto spin_time = 1ms;
/// About twice what waking a thread takes in a virtual machine.
constexpr auto worth_waking = 100us;

/// How many times this process and its ancestors have forked since they first had workers.
std::atomic<unsigned> forks = 0;

int usable_cpus() {
  cpu_set_t cpus;
  return sched_getaffinity(0, sizeof(cpus), &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
}

}  // namespace

class Workers::Crew {
 public:
  explicit Crew(int threads) : pool_(pthreadpool_create(threads), pthreadpool_destroy) {
    if (!pool_) fail("cannot start {} threads", threads);
    send_to_sleep();
    watch_ = std::jthread([this](const std::stop_token& stop) { watch(stop); });
  }

  bool is_inherited() const { return born_ != forks.load(std::memory_order_relaxed); }

  bool run(int shares, Task task, void* context, std::chrono::nanoseconds work) {
    // A share may call this again, and a thread must not try a mutex that it holds.
    if (running_.load(std::memory_order_relaxed)) return false;
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock || !(awake_ || wakes_for(work))) return false;
    running_.store(true, std::memory_order_relaxed);

    ++calls_;
    job_ = {task, context};
    fence_.fetch_add(1, std::memory_order_release);
    pthreadpool_parallelize_1d(pool_.get(), run_share, this, shares, 0);
    fence_.load(std::memory_order_acquire);
    running_.store(false, std::memory_order_relaxed);
    return true;
  }

 private:
  static void run_share(void* crew, size_t share) {
    Crew& self = *static_cast<Crew*>(crew);
    const kernels::FlushDenormals flush;
    self.fence_.load(std::memory_order_acquire);
    self.job_.task(self.job_.context, static_cast<int>(share));
    self.fence_.fetch_add(1, std::memory_order_release);
  }

  /// Short calls that follow each other closely count as one long one.
  bool wakes_for(std::chrono::nanoseconds work) {
    const Clock::time_point now = Clock::now();
    burst_ = work + (now < burst_end_ + worth_waking ? burst_ : 0ns);
    burst_end_ = now + work;
    if (burst_ < worth_waking) return false;
    awake_ = true;
    woken_.notify_one();
    return true;
  }

  void send_to_sleep() {
    pthreadpool_parallelize_1d(
        pool_.get(), [](void*, size_t) {}, nullptr, pthreadpool_get_threads_count(pool_.get()),
        PTHREADPOOL_FLAG_YIELD_WORKERS);
    awake_ = false;
  }

  /// It takes the lock only when the workers are idle, or a call would find it taken and run alone.
  void watch(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    while (woken_.wait(lock, stop, [&] { return awake_; })) {
      lock.unlock();
      for (uint64_t seen = ~calls_; seen != calls_ || !lock.try_lock();) {
        seen = calls_;
        std::this_thread::sleep_for(spin_time);
      }
      send_to_sleep();
    }
  }

  unsigned born_ = forks;
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool_;
  /// Held by whoever gives the pool work. It guards the members up to `calls_`.
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool awake_ = false;
  std::chrono::nanoseconds burst_ = 0ns;
  Clock::time_point burst_end_;
  struct {
    Task task;
    void* context;
  } job_ = {};
  std::atomic<uint64_t> calls_ = 0;
  std::atomic<bool> running_ = false;

  /// The pool orders the shares' memory itself, but not where ThreadSanitizer can see it.
  std::atomic<unsigned> fence_ = 0;
  std::jthread watch_;
};

Workers::Workers(int threads) : count_(std::min(threads, usable_cpus())) {
  static const int counts_forks = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  if (counts_forks != 0) fail("out of memory");
  crew_ = new Crew(count_);
}

// An inherited crew is never destroyed, since that would wait for threads that are not here.
Workers::~Workers() {
  if (!crew_.load()->is_inherited()) delete crew_;
}

Workers::Crew* Workers::crew() noexcept {
  Crew* crew = crew_;
  if (!crew->is_inherited()) return crew;
  try {
    auto fresh = std::make_unique<Crew>(count_);
    return crew_.compare_exchange_strong(crew, fresh.get()) ? fresh.release() : crew;
  } catch (const std::exception&) {
    return nullptr;
  }
}

bool Workers::run(int shares, Task task, void* context, std::chrono::nanoseconds work) noexcept {
  Crew* const ready = crew();
  return ready != nullptr && ready->run(shares, task, context, work);
}

void Barrier::meet() noexcept {
  // Past this, the thread that is awaited has most likely lost its CPU, perhaps to this one.
  constexpr int patience = 20000;
  const uint64_t all_here =
      (arrivals_.fetch_add(1, std::memory_order_acq_rel) / count_ + 1) * count_;
  for (int spins = 0; arrivals_.load(std::memory_order_acquire) < all_here;) {
    if (spins < patience) {
      ++spins;
    } else {
      std::this_thread::yield();
    }
  }
}

}  // namespace runnel
