// The format of a saved state, which docs/architecture.md states and every later release must read.
#pragma once

#include <span>
#include <vector>

#include "engine/execution.h"
#include "graph/digest.h"

namespace runnel {

std::vector<std::byte> save_state(const Execution& execution, Digest model);
void restore_state(Execution& execution, Digest model, std::span<const std::byte> saved);

}  // namespace runnel
