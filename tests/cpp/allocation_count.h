#pragma once

#include <cstddef>

namespace runnel::testing {

/// How often this thread has asked for heap memory.
size_t allocation_count();

}  // namespace runnel::testing
