#include "cli/audio_run.h"

#include <algorithm>
#include <chrono>

#include "cli/formats/audio.h"
#include "cli/progress.h"
#include "compiler/configured_model.h"
#include "graph/status.h"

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

int64_t stated_frames(const std::vector<Feed>& feeds, int64_t hop) {
  constexpr double most = 1e15;
  double longest = 0;
  for (const Feed& feed : feeds) longest = std::max(longest, feed.reader.stated_length());
  return static_cast<int64_t>(std::min(longest / static_cast<double>(hop), most));
}

/// Cuts an output into its frames, and drops those of its delay.
class Collector {
 public:
  Collector(const Stream& stream, Recording& recording) : recording_(recording) {
    const size_t index = find_named(stream.outputs(), recording.name(), "output");
    const TensorInfo& output = stream.outputs()[index];
    step_ = {output.type, output.shape, stream.output_bytes(index).data()};
    if (!stream.timing().empty()) timing_ = stream.timing().at(output.name);
  }

  void add_step() { add(step_); }
  void add_flush(const Tensors& owed) {
    if (timing_.axis) add(owed.at(recording_.name()).view());
  }

 private:
  void add(TensorView frames) {
    const int axis = timing_.axis.value_or(0);
    const int64_t length = timing_.axis ? frames.shape[axis] : 1;
    const int64_t runs = element_count(frames.shape.first(axis));
    const size_t run_bytes =
        element_count(frames.shape.subspan(timing_.axis ? axis + 1 : 0)) * size_of(frames.type);
    frame_.resize(runs * run_bytes);
    for (int64_t frame = 0; frame < length; ++frame) {
      if (seen_++ < timing_.delay) continue;
      for (int64_t run = 0; run < runs; ++run) {
        std::copy_n(static_cast<const std::byte*>(frames.data) + (run * length + frame) * run_bytes,
                    run_bytes, frame_.data() + run * run_bytes);
      }
      recording_.add_frame(frame_);
    }
  }

  Recording& recording_;
  TensorView step_;
  Timing timing_;
  int64_t seen_ = 0;
  std::vector<std::byte> frame_;
};

}  // namespace

TensorInfo frame_info(const Stream& stream, TensorInfo output) {
  if (stream.timing().empty()) return output;
  if (const auto axis = stream.timing().at(output.name).axis)
    output.shape.erase(output.shape.begin() + *axis);
  return output;
}

AudioRun run_audio(Stream& stream, const Inputs& inputs, Framing framing, Recordings& outputs,
                   const std::function<void()>& after_step) {
  using Clock = std::chrono::steady_clock;
  set_inputs(stream, inputs.arrays);
  std::vector<Feed> feeds = open_feeds(stream, inputs, framing);
  std::vector<Collector> collectors;
  for (Recording& output : outputs) collectors.emplace_back(stream, output);

  AudioRun run{.rate = framing.rate.value(),
               .hop = framing.hop.value(),
               .is_joined = !stream.timing().empty()};
  std::chrono::duration<double, std::micro> stepping{};
  const Progress progress = show_progress(false);
  // The count is never reached, whatever the headers say, until the audio does end.
  const int64_t total = stated_frames(feeds, run.hop) + 2;
  while (const int64_t fresh = advance_all(feeds, run.hop)) {
    const auto start = Clock::now();
    const Status status = stream.step();
    stepping += Clock::now() - start;
    if (status != Status::ok) fail_step(status, fmt::format("frame {}", run.frames));
    for (Collector& collector : collectors) collector.add_step();
    if (after_step) after_step();
    run.samples += fresh;
    if (++run.frames < total) progress("running", run.frames, total);
  }
  progress("running", total, total);
  if (run.frames == 0) fail("the audio is shorter than one sample at {} Hz", run.rate);
  if (run.is_joined && !outputs.empty()) {
    const Timing& first = stream.timing().at(outputs.front().name());
    run.surplus = first.owed - first.delay;
  }
  const Tensors owed = stream.flush();
  for (Collector& collector : collectors) collector.add_flush(owed);
  run.microseconds_per_frame = stepping.count() / static_cast<double>(run.frames);
  return run;
}

}  // namespace runnel::cli
