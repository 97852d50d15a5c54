#include "cli/audio_run.h"

#include <algorithm>
#include <chrono>

#include "cli/formats/audio.h"
#include "compiler/configured_model.h"

namespace runnel::cli {
namespace {

struct Feed {
  AudioReader reader;
  std::span<float> frame;

  /// A step leaves its inputs intact, so the frame itself holds the earlier samples.
  size_t advance(int64_t hop) {
    std::shift_left(frame.begin(), frame.end(), hop);
    return reader.read(frame.last(hop));
  }
};

std::span<float> frame_of(Stream& stream, const TensorInfo& input) {
  const auto long_axes = std::ranges::count_if(input.shape, [](int64_t size) { return size > 1; });
  if (input.type != DataType::float32 || long_axes > 1 || element_count(input.shape) == 0) {
    fail("input \"{}\" is {} {}, but audio needs one row of float32 samples, such as [1, 512]",
         input.name, name_of(input.type), to_string(input.shape));
  }
  std::span<float> frame = stream.input(input.name);
  std::ranges::fill(frame, 0.0F);
  return frame;
}

std::vector<Feed> open_feeds(Stream& stream, const Inputs& inputs, Framing& framing) {
  std::vector<Feed> feeds;
  for (const auto& [name, path] : inputs.audio) {
    AudioReader reader(path, framing.rate);
    framing.rate = reader.rate();
    const auto frame =
        frame_of(stream, stream.inputs()[find_named(stream.inputs(), name, "stream input")]);
    feeds.push_back({std::move(reader), frame});
    framing.hop = framing.hop.value_or(static_cast<int>(frame.size()));
    if (*framing.hop > std::ssize(frame)) {
      fail("the hop of {} samples is longer than input \"{}\", which takes {}", *framing.hop, name,
           frame.size());
    }
  }
  return feeds;
}

int64_t advance_all(std::vector<Feed>& feeds, int64_t hop) {
  size_t longest = 0;
  for (Feed& feed : feeds) longest = std::max(longest, feed.advance(hop));
  return static_cast<int64_t>(longest);
}

}  // namespace

AudioRun run_audio(Stream& stream, const Inputs& inputs, Framing framing, Recordings& outputs) {
  using Clock = std::chrono::steady_clock;
  set_inputs(stream, inputs.arrays);
  std::vector<Feed> feeds = open_feeds(stream, inputs, framing);
  std::vector<std::span<const std::byte>> buffers;
  for (const Recording& output : outputs) {
    buffers.push_back(stream.output_bytes(find_named(stream.outputs(), output.name(), "output")));
  }

  AudioRun run{.rate = framing.rate.value(), .hop = framing.hop.value()};
  std::chrono::duration<double, std::micro> stepping{};
  while (const int64_t fresh = advance_all(feeds, run.hop)) {
    const auto start = Clock::now();
    const Status status = stream.step();
    stepping += Clock::now() - start;
    if (status != Status::ok) fail("frame {}: {}", run.frames, describe(status));
    for (size_t index = 0; index < outputs.size(); ++index) {
      outputs[index].add_frame(buffers[index]);
    }
    run.samples += fresh;
    ++run.frames;
  }
  if (run.frames == 0) fail("the audio is shorter than one sample at {} Hz", run.rate);
  run.microseconds_per_frame = stepping.count() / static_cast<double>(run.frames);
  return run;
}

}  // namespace runnel::cli
