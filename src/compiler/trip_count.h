#pragma once

#include <optional>

#include "graph/graph.h"

namespace runnel {

/// How often `ops::loop` would run `body`, up to `most`, if only constants decide that. The first
/// condition is taken to hold. A counted loop is often written as one with a condition, and its
/// scan outputs have no shape until the count is known.
std::optional<int64_t> constant_trip_count(const Graph& body, const Values& carried, int64_t most,
                                           Graph& owner);

}  // namespace runnel
