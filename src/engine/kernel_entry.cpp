// Compiled once for each instruction set and each kernel, with the names in instruction_sets.cmake,
// so that a change to one kernel rebuilds only that one.
#include "engine/kernel_entry.h"

#include RUNNEL_ISA_HEADER
#include RUNNEL_KERNEL_HEADER

namespace runnel {

template <>
kernels::Outcome kernel_entry<InstructionSet::RUNNEL_SET, Kernel::RUNNEL_KERNEL>(
    const void* params, void* const* operands) {
  return kernels::RUNNEL_KERNEL<kernels::RUNNEL_ISA>(
      *static_cast<const kernels::RUNNEL_PARAMS*>(params), operands);
}

}  // namespace runnel
