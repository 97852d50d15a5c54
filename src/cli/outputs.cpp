#include "cli/outputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/arguments.h"
#include "cli/formats/audio.h"
#include "cli/formats/json.h"
#include "cli/formats/npy.h"
#include "cli/formats/npz.h"
#include "cli/formats/numbers.h"
#include "cli/table.h"
#include "compiler/configured_model.h"

namespace runnel::cli {
namespace {

bool holds_one_output(std::string_view extension) {
  return extension == ".npy" || extension == ".wav";
}

void write_samples(const std::filesystem::path& path, const Outputs& outputs,
                   std::optional<int> rate) {
  const Recording& samples = outputs.recordings.front();
  if (const auto& audio = outputs.audio) {
    if (samples.size() != std::max<int64_t>(audio->frames * audio->hop + audio->surplus, 0)) {
      fail("output \"{}\" is not audio: it has {} values for each hop of {} samples",
           samples.name(), samples.size() / audio->frames, audio->hop);
    }
    write_wav(path, samples, audio->rate, std::max<int64_t>(audio->samples + audio->surplus, 0));
  } else if (rate) {
    write_wav(path, samples, *rate, samples.size());
  } else {
    throw UsageError("a .wav file made from arrays needs --rate");
  }
}

/// The start of a run of `count` elements.
std::string preview(const Recording& recording, int64_t first, int64_t count) {
  constexpr int64_t most_shown = 10;
  const auto shown =
      format_elements(recording.read(first, std::min(count, most_shown)), NumberStyle::brief);
  return fmt::format("{}{}", fmt::join(shown, " "), count > most_shown ? " ..." : "");
}

void print_frames(const Recordings& recordings, const AudioRun& audio) {
  constexpr int64_t rows_at_a_time = 1000;
  std::vector<std::string> headings{">seconds"};
  for (const Recording& recording : recordings) headings.push_back(recording.name());
  Table table(std::move(headings));
  for (int64_t frame = 0; frame < audio.frames; ++frame) {
    const double start = static_cast<double>(frame * audio.hop) / audio.rate;
    std::vector<std::string> cells{fmt::format("{:.3f}", start)};
    for (const Recording& recording : recordings) {
      const int64_t frame_size = recording.size() / audio.frames;
      cells.push_back(preview(recording, frame * frame_size, frame_size));
    }
    table.add(std::move(cells));
    if ((frame + 1) % rows_at_a_time == 0) table.print();
  }
  table.print();
}

}  // namespace

void check_output_path(const std::filesystem::path& path) {
  const std::string extension = extension_of(path);
  if (extension != ".npz" && extension != ".json" && !holds_one_output(extension)) {
    throw UsageError(
        fmt::format("-o takes a .npz, .npy, .json or .wav file, not \"{}\"", path.string()));
  }
  if (!std::filesystem::is_directory(std::filesystem::absolute(path).parent_path())) {
    fail("\"{}\": there is no folder \"{}\"", path.string(), path.parent_path().string());
  }
}

std::vector<TensorInfo> select_outputs(std::vector<TensorInfo> outputs,
                                       const std::vector<std::string>& names,
                                       const std::filesystem::path& path) {
  for (const std::string& name : names) find_named(outputs, name, "output");
  std::erase_if(outputs, [&](const TensorInfo& output) {
    return !names.empty() && !std::ranges::contains(names, output.name);
  });
  const size_t count = outputs.size();
  if (count == 0) fail("there is no output to show: every one is state");
  if (count > 1 && holds_one_output(extension_of(path))) {
    fail("\"{}\" can hold one output, but there are {}; choose with --select NAME, or write .npz",
         path.string(), count);
  }
  return outputs;
}

void write_outputs(const std::filesystem::path& path, const Outputs& outputs,
                   std::optional<int> rate) {
  const std::string extension = extension_of(path);
  const auto write = [&](const std::filesystem::path& partial) {
    if (extension == ".npz") {
      write_npz(partial, outputs.recordings);
    } else if (extension == ".npy") {
      write_npy(open_file(partial, "wb").get(), outputs.recordings.front());
    } else if (extension == ".json") {
      write_json(open_file(partial, "wb").get(), outputs.recordings);
    } else {
      write_samples(partial, outputs, rate);
    }
  };
  replace_file(path, write);
}

void print_outputs(const Outputs& outputs) {
  if (outputs.audio && !outputs.audio->is_joined) {
    print_frames(outputs.recordings, *outputs.audio);
    return;
  }
  Table table({"output", "type", "shape", "values"});
  for (const Recording& output : outputs.recordings) {
    table.add({output.name(), name_of(output.type()), to_string(output.shape()),
               preview(output, 0, output.size())});
  }
  table.print();
}

}  // namespace runnel::cli
