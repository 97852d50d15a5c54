#pragma once

#include <mutex>

namespace runnel {

/// How long a lock is held. Never take one while holding another, except a brief one inside a
/// lengthy one.
enum class Hold { brief, lengthy };

/// A mutex that `fork` waits for, so that a child never inherits it locked by a thread that it
/// lacks. It lasts for ever, and a few owners may be given the same one.
std::mutex& fork_safe_mutex(Hold hold);

}  // namespace runnel
