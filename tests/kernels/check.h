// The few lines of harness that let a test be cross-compiled with no library but the standard one.
#pragma once

#include <cstdio>

#include RUNNEL_ISA_HEADER

namespace {

using Isa = runnel::kernels::RUNNEL_ISA;

int failures = 0;

template <class... Values>
void expect(bool holds, const char* format, Values... values) {
  constexpr int most_printed = 20;
  if (holds || ++failures > most_printed) return;
  std::printf(format, values...);
  std::puts("");
}

/// CTest's SKIP_RETURN_CODE on a CPU that lacks what this was compiled for.
int run_checks(void (*checks)()) {
#ifdef RUNNEL_NEEDS
  if (!__builtin_cpu_supports(RUNNEL_NEEDS)) return 77;
#endif
  checks();
  return failures == 0 ? 0 : 1;
}

}  // namespace
