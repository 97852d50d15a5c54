#pragma once

#include <memory>

#include "plan/plan.h"

namespace runnel::bundle {

/// The same plan, with each step's kernel as its bundle has it, built by the system's compiler.
/// The engine still walks the steps, so weights stay shared and profiles and errors name layers.
std::shared_ptr<const Plan> compile_kernels(const Plan& plan);

}  // namespace runnel::bundle
