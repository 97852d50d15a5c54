#pragma once

#include <vector>

#include "engine/kernel_entry.h"
#include "plan/target.h"

namespace runnel {

/// The targets that this CPU can run, best first.
const std::vector<const Target*>& runnable_targets();
/// The best of them that RUNNEL_ISA allows.
const Target& host_target();

KernelFunction kernel_function(const Target& target, Kernel kernel);

}  // namespace runnel
