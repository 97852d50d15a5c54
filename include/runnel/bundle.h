// Models as source code for firmware. docs/firmware.md describes the files.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runnel/model.h"

namespace runnel {

/// native, portable, avx2, cortex-m4 and so on.
std::vector<std::string> bundle_targets();
/// Those that have a board for `emulate`.
std::vector<std::string> emulated_targets();

struct BuildOptions {
  std::string target = "native";
  /// speed or size.
  std::string optimize = "speed";
  /// gcc or clang, for a microcontroller. Empty takes the one that does best on the target.
  std::string compiler{};
};

struct BundleOptions {
  /// Of the files and the entry point.
  std::string name = "model";
  BuildOptions build{};
  /// Adds what programs written for Glow's bundles expect.
  bool glow = false;
  /// Limits on Footprint::ram_bytes and Footprint::flash_bytes.
  std::optional<size_t> max_ram{}, max_flash{};
};

struct Footprint {
  size_t constant_bytes = 0;
  size_t io_bytes = 0;
  size_t scratch_bytes = 0;
  /// For a microcontroller, with the library routines that it calls. Measuring takes a compiler, so
  /// for other targets it is done only to check `max_flash`.
  std::optional<size_t> code_bytes{};

  /// Without the stack, which `emulate` measures.
  size_t ram_bytes() const { return io_bytes + scratch_bytes; }
  size_t flash_bytes() const { return constant_bytes + code_bytes.value_or(0); }
};

struct Bundle {
  std::string name;
  /// Never "native".
  std::string target;
  /// The compiler's flags for the target's CPU.
  std::vector<std::string> flags;
  /// Relative to the folder.
  std::vector<std::string> files;
  Footprint footprint;
  /// Why a microcontroller's code was not measured, if it was not.
  std::string why_no_code_bytes{};
};

/// The bundle name for a model file: its stem, made into a C identifier.
std::string bundle_name_of(const std::filesystem::path& model);

/// Writes a bundle that does what a step of `model.stream()` does. On failure it writes nothing.
Bundle compile(const Model& model, const std::filesystem::path& folder,
               const BundleOptions& options = {});

struct Emulation {
  /// QEMU's name for it.
  std::string board;
  std::string compiler;
  Footprint footprint;
  /// The deepest that any step went.
  size_t stack_bytes = 0;
  /// For each step. They are executed instructions, not cycles.
  std::vector<uint64_t> instructions;
  /// For each step, as the board computed them.
  std::vector<Tensors> outputs;
  /// By output: its largest difference from the host's, over the host's largest magnitude.
  std::map<std::string, double> errors;
};

/// Builds the model's bundle for a microcontroller and runs it under QEMU from the initial state,
/// one step for each of `frames`.
Emulation emulate(const Model& model, std::span<const Tensors> frames, const BuildOptions& options);

}  // namespace runnel
