// Steps treat denormal floats as zero, and then restore the caller's mode. A state that decays
// through silence would otherwise slow some cores a hundredfold.
#ifndef RUNNEL_KERNELS_DENORMALS_H
#define RUNNEL_KERNELS_DENORMALS_H

#include "support.h"

namespace runnel::kernels {
namespace {

#if defined(__SSE2__)
/// FTZ and DAZ in MXCSR.
constexpr uintptr_t flush_bits = 1U << 15 | 1U << 6;
RUNNEL_INLINE uintptr_t float_mode() { return __builtin_ia32_stmxcsr(); }
RUNNEL_INLINE void set_float_mode(uintptr_t bits) {
  const auto word = static_cast<uint32_t>(bits);
  __asm__ __volatile__("ldmxcsr %0" : : "m"(word) : "memory");
}
#elif defined(__aarch64__)
/// FZ in FPCR.
constexpr uintptr_t flush_bits = 1U << 24;
RUNNEL_INLINE uintptr_t float_mode() {
  uintptr_t bits;
  __asm__ __volatile__("mrs %0, fpcr" : "=r"(bits));
  return bits;
}
RUNNEL_INLINE void set_float_mode(uintptr_t bits) {
  __asm__ __volatile__("msr fpcr, %0" : : "r"(bits) : "memory");
}
#else
// Cores such as Cortex-M have no penalty for denormals.
constexpr uintptr_t flush_bits = 0;
RUNNEL_INLINE uintptr_t float_mode() { return 0; }
RUNNEL_INLINE void set_float_mode(uintptr_t /*bits*/) {}
#endif

/// Returns the mode to restore.
RUNNEL_INLINE uintptr_t flush_denormals() {
  const uintptr_t mode = float_mode();
  set_float_mode(mode | flush_bits);
  return mode;
}

/// Not for bundles: with a destructor, they would need the C++ runtime's unwinder.
class FlushDenormals {
 public:
  FlushDenormals() = default;
  RUNNEL_INLINE ~FlushDenormals() { set_float_mode(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uintptr_t saved_ = flush_denormals();
};

}  // namespace
}  // namespace runnel::kernels

#endif
