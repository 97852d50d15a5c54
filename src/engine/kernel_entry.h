#pragma once

#include "plan/kernel_list.h"

namespace runnel {

enum class InstructionSet { portable, neon, neon_dot, avx2, avx512, avx512_vnni };

/// Defined by kernel_entry.cpp, which is compiled for each instruction set and kernel.
template <InstructionSet Set, Kernel Which>
kernels::Outcome kernel_entry(const void* params, void* const* operands);

}  // namespace runnel
