// Steps a stream through audio files, frame by frame.
#pragma once

#include <functional>
#include <optional>

#include "cli/inputs.h"
#include "cli/recording.h"

namespace runnel::cli {

struct Framing {
  /// Without one, the first file's.
  std::optional<int> rate;
  /// Without one, the first input's whole frame.
  std::optional<int> hop;
};

struct AudioRun {
  int rate = 0;
  int64_t hop = 0;
  int64_t frames = 0;
  /// At `rate`, without the zeros that complete the last frame.
  int64_t samples = 0;
  /// The mean over the steps alone, with no reading or writing.
  double microseconds_per_frame = 0;
  /// With --stream-axis. The recordings then hold the offline outputs' frames, not one for each
  /// step.
  bool is_joined = false;
  /// Then, the frames that padding adds to the first output; negative where it has fewer.
  int64_t surplus = 0;
};

/// What a recording of this output holds for each frame: a step's output, or one frame along its
/// time axis.
TensorInfo frame_info(const Stream& stream, TensorInfo output);

/// Adds its frames to each of `outputs` at every step, until the longest file ends.
AudioRun run_audio(Stream& stream, const Inputs& inputs, Framing framing, Recordings& outputs,
                   const std::function<void()>& after_step = {});

}  // namespace runnel::cli
