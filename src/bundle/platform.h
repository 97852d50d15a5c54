// The one table of what a bundle can be built for.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "bundle/tools.h"
#include "plan/target.h"

namespace runnel::bundle {

struct MemoryRange {
  uint32_t start;
  uint32_t bytes;
};

/// A machine that QEMU emulates.
struct Board {
  std::string name;
  Tool emulator;
  MemoryRange flash, ram;
  /// Tells firmware/board.h which counter to read.
  std::string macro;
  double ticks_per_instruction;
};

/// A GNU toolchain.
struct Toolchain {
  /// Of its programs' names; empty for the system's own.
  std::string triple;
  std::string packages;
  /// What its compiler needs to find the C library.
  Arguments library_flags{};
};

struct Platform {
  /// As users type it.
  std::string name;
  const Target* target;
  /// The kernels' instruction-set type, and its header.
  std::string isa, isa_header;
  Arguments flags;
  /// A preprocessor condition that holds when the compiler's CPU can run the kernels.
  std::string requirement;
  Toolchain toolchain;
  /// Only a microcontroller has one.
  std::optional<Board> board{};
  bool prefers_clang = false;
};

const std::vector<Platform>& platforms();
/// For a target that the engine runs on, with the flags for all that it uses of this CPU.
Platform host_platform(const Target& target);
/// "native" is the host's.
Platform platform_named(std::string_view name);

}  // namespace runnel::bundle
