#pragma once

#include "plan/kernel_list.h"

namespace runnel {

/// A step with every address worked out.
struct Call {
  /// Null for a jump.
  KernelFunction function;
  const void* params;
  void* const* operands;

  kernels::Outcome operator()() const { return function(params, operands); }
};

}  // namespace runnel
