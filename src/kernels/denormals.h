#ifndef RUNNEL_KERNELS_DENORMALS_H
#define RUNNEL_KERNELS_DENORMALS_H

#include "support.h"

namespace runnel::kernels {
namespace {

#if defined(__SSE2__) || defined(__aarch64__)

/// Treats denormal floats as zero for its lifetime, then restores the caller's mode. A state that
/// decays through silence would otherwise slow some cores a hundredfold.
class FlushDenormals {
 public:
  RUNNEL_INLINE FlushDenormals() : saved_(mode()) { set_mode(saved_ | flush_bits); }
  RUNNEL_INLINE ~FlushDenormals() { set_mode(saved_); }
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
#if defined(__SSE2__)
  /// FTZ and DAZ in MXCSR.
  static constexpr uintptr_t flush_bits = 1U << 15 | 1U << 6;
  RUNNEL_INLINE static uintptr_t mode() { return __builtin_ia32_stmxcsr(); }
  RUNNEL_INLINE static void set_mode(uintptr_t bits) {
    const auto word = static_cast<uint32_t>(bits);
    __asm__ __volatile__("ldmxcsr %0" : : "m"(word) : "memory");
  }
#else
  /// FZ in FPCR.
  static constexpr uintptr_t flush_bits = 1U << 24;
  RUNNEL_INLINE static uintptr_t mode() {
    uintptr_t bits;
    __asm__ __volatile__("mrs %0, fpcr" : "=r"(bits));
    return bits;
  }
  RUNNEL_INLINE static void set_mode(uintptr_t bits) {
    __asm__ __volatile__("msr fpcr, %0" : : "r"(bits) : "memory");
  }
#endif

  uintptr_t saved_;
};

#else

/// Cores such as Cortex-M have no penalty for denormals. With a destructor here, Clang would link
/// the unwinder into their firmware.
struct [[maybe_unused]] FlushDenormals {};

#endif

}  // namespace
}  // namespace runnel::kernels

#endif
