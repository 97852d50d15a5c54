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

/// A kernel that uses no vectors is built only once.
constexpr InstructionSet built_for(InstructionSet set, Kernel kernel) {
  const bool is_scalar =
      kernel == Kernel::top_k || kernel == Kernel::wide_reduce || kernel == Kernel::running_sum;
  return is_scalar ? InstructionSet::portable : set;
}

template <InstructionSet Set>
KernelFunction function_in(Kernel kernel) {
  static constexpr auto table = []<size_t... Index>(std::index_sequence<Index...>) {
    return std::array{&kernel_entry<built_for(Set, Kernel{Index}), Kernel{Index}>...};
  }(std::make_index_sequence<engine_kernel_count>{});
  return table[static_cast<size_t>(kernel)];
}

template <InstructionSet Set, InstructionSet WithByteProducts>
KernelFunction function_in(Kernel kernel, bool extended) {
  if (extended && kernel == Kernel::integer_product)
    return kernel_entry<WithByteProducts, Kernel::integer_product>;
  if (extended && kernel == Kernel::sparse_integer_product)
    return kernel_entry<WithByteProducts, Kernel::sparse_integer_product>;
  if (extended && kernel == Kernel::integer_recurrent)
    return kernel_entry<WithByteProducts, Kernel::integer_recurrent>;
  return function_in<Set>(kernel);
}

}  // namespace

const std::vector<const Target*>& runnable_targets() {
  static const std::vector<const Target*> targets = [] {
    std::vector<const Target*> found;
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        found.push_back(&avx512_target);
      }
      found.push_back(&avx2_target);
    }
#elif defined(__aarch64__)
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
  constexpr std::array best_first = {&avx512_target, &avx2_target, &neon_target, &portable_target};
  const auto* cap = std::ranges::find(best_first, std::string_view(setting), &Target::name);
  if (cap == best_first.end()) {
    fail("RUNNEL_ISA is \"{}\", but must be avx512, avx2, neon or portable", setting);
  }
  return **std::find_first_of(cap, best_first.end(), runnable_targets().begin(),
                              runnable_targets().end());
}

bool has_byte_products([[maybe_unused]] const Target& target) {
#if defined(__x86_64__)
  return &target == &avx512_target && __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__)
  return &target == &neon_target && (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}

KernelFunction kernel_function([[maybe_unused]] const Target& target, Kernel kernel) {
#if defined(__x86_64__)
  if (&target == &avx512_target) {
    return function_in<InstructionSet::avx512, InstructionSet::avx512_vnni>(
        kernel, has_byte_products(target));
  }
  if (&target == &avx2_target) return function_in<InstructionSet::avx2>(kernel);
#elif defined(__aarch64__)
  if (&target == &neon_target) {
    return function_in<InstructionSet::neon, InstructionSet::neon_dot>(kernel,
                                                                       has_byte_products(target));
  }
#endif
  return function_in<InstructionSet::portable>(kernel);
}

}  // namespace runnel
