// Where the outputs of a run go: a file, or tables.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/audio_run.h"
#include "cli/recording.h"

namespace runnel::cli {

struct Outputs {
  Recordings recordings;
  /// Set when the recordings are frames of audio.
  std::optional<AudioRun> audio;
};

/// Refuses what `write_outputs` would, before a long run is wasted on it.
void check_output_path(const std::filesystem::path& path);
/// Those that --select names, or all. Throws if the file cannot hold so many.
std::vector<TensorInfo> select_outputs(std::vector<TensorInfo> outputs,
                                       const std::vector<std::string>& names,
                                       const std::filesystem::path& path);

/// In the format that the extension names. `rate` is for a .wav file made from arrays.
void write_outputs(const std::filesystem::path& path, const Outputs& outputs,
                   std::optional<int> rate);

/// A row for each output, or for each frame of audio.
void print_outputs(const Outputs& outputs);

}  // namespace runnel::cli
