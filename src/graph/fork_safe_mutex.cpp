#include "graph/fork_safe_mutex.h"

#include <pthread.h>

#include <array>
#include <atomic>

#include "graph/memory.h"

namespace runnel {
namespace {

/// Enough that threads with models of their own seldom meet.
constexpr size_t count_of_each = 64;

struct alignas(memory_alignment) PaddedMutex {
  std::mutex mutex;
};

/// The lengthy ones come first, which is the order of locking.
std::array<PaddedMutex, 2 * count_of_each> mutexes;

void lock_all() {
  for (PaddedMutex& each : mutexes) each.mutex.lock();
}

void unlock_all() {
  for (PaddedMutex& each : mutexes) each.mutex.unlock();
}

}  // namespace

std::mutex& fork_safe_mutex(Hold hold) {
  [[maybe_unused]] static const int registered = pthread_atfork(lock_all, unlock_all, unlock_all);
  static std::array<std::atomic<size_t>, 2> given{};
  const size_t kind = hold == Hold::lengthy ? 0 : 1;
  return mutexes[kind * count_of_each + given[kind]++ % count_of_each].mutex;
}

}  // namespace runnel
