#include "bundle/platform.h"

#include <algorithm>

#include "engine/dispatch.h"
#include "graph/fail.h"

namespace runnel::bundle {
namespace {

constexpr uint32_t mebibyte = 1 << 20;

/// With -icount, virtual time advances by 2^shift ns an instruction, so a timer counts them.
Tool qemu(const std::string& program, const std::string& package, int shift, Arguments machine) {
  machine.insert(machine.begin(), {program, "-display", "none", "-serial", "none", "-monitor",
                                   "none", "-semihosting-config", "enable=on,target=native",
                                   "-icount", fmt::format("shift={},align=off,sleep=off", shift)});
  return {machine, package};
}

/// Every Cortex-M timer here ticks at least twice in 2^7 ns, so rounding gives the exact count.
Board arm_board(const std::string& name, MemoryRange flash, MemoryRange ram,
                const std::string& macro, double timer_megahertz, Arguments settings = {}) {
  constexpr int shift = 7;
  settings.insert(settings.begin(), {"-machine", name});
  return {name,  qemu("qemu-system-arm", "qemu-system-arm", shift, settings),
          flash, ram,
          macro, timer_megahertz * (1 << shift) / 1000};
}

/// The only Cortex-M0 board, with far more memory than the real one.
Board microbit() {
  constexpr uint32_t bytes = 16 * mebibyte;
  constexpr uint32_t vector_bytes = 256;
  return arm_board("microbit", {vector_bytes, bytes - vector_bytes}, {0x20000000, bytes},
                   "BOARD_MICROBIT", 16,
                   {"-global", fmt::format("nrf51-soc.flash-size={}", bytes), "-global",
                    fmt::format("nrf51-soc.sram-size={}", bytes)});
}

Board riscv_board() {
  return {"virt",
          qemu("qemu-system-riscv32", "qemu-system-misc", 0, {"-machine", "virt", "-bios", "none"}),
          {0x80000000, 64 * mebibyte},
          {0x84000000, 32 * mebibyte},
          "BOARD_VIRT",
          1};
}

std::vector<Platform> make_platforms() {
  const Toolchain system = {"", "g++"};
  const Toolchain arm = {"arm-none-eabi", "gcc-arm-none-eabi and libnewlib-arm-none-eabi"};
  const Toolchain riscv = {"riscv64-unknown-elf",
                           "gcc-riscv64-unknown-elf and picolibc-riscv64-unknown-elf",
                           {"--specs=picolibc.specs"}};
  return {
      {"portable", &portable_target, "Portable", "simd/portable.h", {}, "", system},
      {"avx2",
       &avx2_target,
       "Avx2",
       "simd/avx2.h",
       {"-mavx2", "-mfma"},
       "defined(__AVX2__) && defined(__FMA__)",
       system},
      {"avx512",
       &avx512_target,
       "Avx512",
       "simd/avx512.h",
       {"-mavx2", "-mfma", "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"},
       "defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)",
       system},
      {"aarch64",
       &neon_target,
       "Neon",
       "simd/neon.h",
       {},
       "defined(__aarch64__)",
       {"aarch64-linux-gnu", "g++-aarch64-linux-gnu"}},
      {"cortex-m0",
       &cortex_m0_target,
       "Scalar",
       "simd/scalar.h",
       {"-mcpu=cortex-m0", "-mthumb"},
       "defined(__thumb__)",
       arm,
       microbit()},
      {"cortex-m4",
       &cortex_m4_target,
       "Dsp",
       "simd/dsp.h",
       {"-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16",
        "-mno-unaligned-access"},
       "defined(__thumb__) && defined(__ARM_FEATURE_DSP)",
       arm,
       arm_board("mps2-an386", {0x21000000, 16 * mebibyte}, {0x20000000, 4 * mebibyte},
                 "BOARD_AN386", 25)},
      {"cortex-m55",
       &cortex_m55_target,
       "Helium",
       "simd/helium.h",
       {"-mcpu=cortex-m55", "-mthumb", "-mfloat-abi=hard", "-mno-unaligned-access"},
       "defined(__ARM_FEATURE_MVE) && __ARM_FEATURE_MVE == 3",
       arm,
       arm_board("mps3-an547", {0x60000000, 128 * mebibyte}, {0x68000000, 128 * mebibyte},
                 "BOARD_AN547", 20),
       true},
      {"riscv32",
       &riscv32_target,
       "Scalar",
       "simd/scalar.h",
       {"-march=rv32imac", "-mabi=ilp32"},
       "defined(__riscv) && __riscv_xlen == 32",
       riscv,
       riscv_board()},
  };
}

}  // namespace

const std::vector<Platform>& platforms() {
  static const std::vector<Platform> table = make_platforms();
  return table;
}

Platform host_platform(const Target& target) {
  const auto found = std::ranges::find(platforms(), std::string_view(target.name),
                                       [](const Platform& each) { return each.target->name; });
  if (found == platforms().end()) unsupported("there are no bundles for {}", target.name);
  Platform platform = *found;
  platform.target = &target;
  if (target.has_byte_products)
    platform.flags.push_back(&target == &neon_dot_target ? "-march=armv8.2-a+dotprod"
                                                         : "-mavx512vnni");
  return platform;
}

Platform platform_named(std::string_view name) {
  if (name == "native") return host_platform(host_target());
  std::string names = "native";
  for (const Platform& platform : platforms()) {
    if (platform.name == name) return platform;
    names += ", " + platform.name;
  }
  fail("there is no target \"{}\"; the targets are: {}", name, names);
}

}  // namespace runnel::bundle
