// The kernels of a plan with their parameters as constants: what bundles and the JIT both compile.
#pragma once

#include <string>
#include <vector>

#include "bundle/platform.h"
#include "formats/folders.h"
#include "plan/plan.h"

namespace runnel::bundle {

enum class Goal { speed, size };

struct FixedKernels {
  /// The start of a source file: checks of the compiler's flags, its settings, and the includes.
  std::string preamble;
  Files headers;
  /// For inside runnel::kernels: the type `Isa`, and a type for each distinct set of parameters.
  std::string types;
  /// For each step, an expression that runs its kernel on `operands`. Empty for a jump.
  std::vector<std::string> calls;
};

FixedKernels fix_kernels(const Plan& plan, const Platform& platform, Goal goal);

}  // namespace runnel::bundle
