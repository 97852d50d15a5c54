#include "engine/dispatch.h"

#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "graph/fail.h"

namespace runnel {
namespace {

/// As instruction_sets.cmake builds them. `Extended` is `Base` with byte products, or `Base`
/// itself.
template <InstructionSet Base, InstructionSet Extended, Kernel Which>
constexpr KernelFunction entry_of() {
  using enum Kernel;
  if constexpr (Which == top_k || Which == wide_map || Which == wide_reduce ||
                Which == running_sum) {
    return kernel_entry<InstructionSet::portable, Which>;
  } else if constexpr (Which == recurrent_digits && Extended == Base) {
    return nullptr;
  } else if constexpr (Which == integer_product || Which == sparse_integer_product ||
                       Which == integer_recurrent || Which == recurrent_digits) {
    return kernel_entry<Extended, Which>;
  } else {
    return kernel_entry<Base, Which>;
  }
}

template <InstructionSet Base, InstructionSet Extended = Base>
KernelFunction function_in(Kernel kernel) {
  static constexpr auto table = []<size_t... Index>(std::index_sequence<Index...>) {
    return std::array{entry_of<Base, Extended, Kernel{Index}>()...};
  }(std::make_index_sequence<engine_kernel_count>{});
  return table[std::to_underlying(kernel)];
}

}  // namespace

const std::vector<const Target*>& runnable_targets() {
  static const std::vector<const Target*> targets = [] {
    std::vector<const Target*> found;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        if (__builtin_cpu_supports("avx512vnni")) found.push_back(&avx512_vnni_target);
        found.push_back(&avx512_target);
      }
      found.push_back(&avx2_target);
    }
#elif defined(__aarch64__)
    if ((getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0) found.push_back(&neon_dot_target);
    found.push_back(&neon_target);
#endif
    found.push_back(&portable_target);
    return found;
  }();
  return targets;
}

const Target& host_target() {
  const char* setting = std::getenv("RUNNEL_ISA");
  if (setting == nullptr || *setting == '\0') return *runnable_targets().front();
  constexpr std::array best_first = {&avx512_vnni_target, &avx512_target, &avx2_target,
                                     &neon_dot_target,    &neon_target,   &portable_target};
  const auto* cap = std::ranges::find(best_first, std::string_view(setting), &Target::name);
  if (cap == best_first.end()) {
    fail("RUNNEL_ISA is \"{}\", but must be avx512, avx2, neon or portable", setting);
  }
  return **std::find_first_of(cap, best_first.end(), runnable_targets().begin(),
                              runnable_targets().end());
}

KernelFunction kernel_function([[maybe_unused]] const Target& target, Kernel kernel) {
  using enum InstructionSet;
#if defined(__x86_64__)
  if (&target == &avx512_vnni_target) return function_in<avx512, avx512_vnni>(kernel);
  if (&target == &avx512_target) return function_in<avx512>(kernel);
  if (&target == &avx2_target) return function_in<avx2>(kernel);
#elif defined(__aarch64__)
  if (&target == &neon_dot_target) return function_in<neon, neon_dot>(kernel);
  if (&target == &neon_target) return function_in<neon>(kernel);
#endif
  return function_in<portable>(kernel);
}

}  // namespace runnel
