#include <algorithm>

#include "api/stream_arrays.h"
#include "cli/commands/commands.h"
#include "cli/footprint.h"
#include "cli/noise.h"
#include "cli/outputs.h"
#include "cli/table.h"
#include "compiler/configured_model.h"

namespace runnel::cli {
namespace {

using Frames = std::vector<Tensors>;

/// Enough for the state to be both written and read.
constexpr int default_noise_steps = 3;

/// Loads the model with the shapes that the arrays fix, and reads the inputs.
Model load_for_inputs(const EmulateArguments& arguments, Inputs& inputs) {
  Options options = to_options(arguments);
  Model model = Model::load(arguments.model, options);
  inputs = read_inputs(arguments.inputs, model, options);
  check_hop(arguments.hop, inputs, options);
  if (inputs.arrays.empty()) return model;
  for (const auto& [name, array] : inputs.arrays) {
    const TensorInfo& input = model.inputs()[find_named(model.inputs(), name, "input")];
    const bool has_steps = input.has_rank && array.shape().size() == input.shape.size() + 1;
    const Shape shape(array.shape().begin() + (has_steps ? 1 : 0), array.shape().end());
    options.shapes.try_emplace(name, with_model_time(model, name, shape));
  }
  return Model::load(arguments.model, options);
}

Frames noise_frames(const Stream& stream, int steps) {
  Frames frames(steps);
  std::mt19937 generator;
  for (Tensors& frame : frames) {
    for (const TensorInfo& input : stream.inputs()) frame[input.name] = noise_for(input, generator);
  }
  return frames;
}

/// As `run` gives them: with an axis for the steps, unless arrays made just one.
Recordings record(const Emulation& emulation, const std::vector<TensorInfo>& selected,
                  bool from_audio) {
  Recordings recordings;
  for (const TensorInfo& output : selected) {
    if (emulation.outputs.size() == 1 && !from_audio) {
      recordings.emplace_back(output.name, emulation.outputs[0].at(output.name));
      continue;
    }
    Recording& recording = recordings.emplace_back(output);
    for (const Tensors& step : emulation.outputs) recording.add_frame(step.at(output.name).bytes());
  }
  return recordings;
}

void report(const Emulation& emulation, const EmulateArguments& arguments) {
  const auto [least, most] = std::ranges::minmax(emulation.instructions);
  if (arguments.json) {
    Json json = {{"target", arguments.build.target},
                 {"board", emulation.board},
                 {"compiler", emulation.compiler},
                 {"steps", emulation.instructions.size()},
                 {"instructions", most},
                 {"least_instructions", least},
                 {"stack_bytes", emulation.stack_bytes}};
    json.update(footprint_json(emulation.footprint));
    json["errors"] = emulation.errors;
    return print_json(json);
  }
  fmt::print("{} steps on {} (QEMU's {}), built by {}\n", emulation.instructions.size(),
             arguments.build.target, emulation.board, emulation.compiler);
  fmt::print("step   {} instructions at most, {} at least\n", most, least);
  print_footprint(emulation.footprint);
  fmt::print("stack  {} bytes\n", emulation.stack_bytes);
  for (const auto& [name, error] : emulation.errors) {
    fmt::print("output {} differs from the host's by {:.2g} of its largest magnitude\n",
               printable(name), error);
  }
}

}  // namespace

void emulate(const EmulateArguments& arguments) {
  const std::filesystem::path& file = arguments.output;
  if (!file.empty()) check_output_path(file);
  Inputs inputs;
  const Model model = load_for_inputs(arguments, inputs);
  Stream stream = model.stream();
  const std::vector<TensorInfo> selected =
      select_outputs(stream.outputs(), arguments.selected, file);

  Outputs outputs;
  Frames frames;
  if (!inputs.audio.empty()) {
    outputs.audio = run_audio(stream, inputs, {arguments.rate, arguments.hop}, outputs.recordings,
                              [&] { frames.push_back(inputs_of(stream)); });
  } else if (inputs.arrays.empty()) {
    frames = noise_frames(stream, arguments.steps.value_or(default_noise_steps));
  } else {
    frames = split_into_steps(model, inputs.arrays);
    if (frames.empty()) frames.assign(arguments.steps.value_or(1), inputs.arrays);
  }
  if (arguments.steps && *arguments.steps < std::ssize(frames)) frames.resize(*arguments.steps);
  if (auto& audio = outputs.audio) {
    audio->is_joined = false;
    audio->frames = std::ssize(frames);
    audio->samples = std::min(audio->samples, audio->frames * audio->hop);
  }

  const Emulation emulation = runnel::emulate(model, frames, arguments.build);
  outputs.recordings = record(emulation, selected, outputs.audio.has_value());
  if (!file.empty()) write_outputs(file, outputs, arguments.rate);
  report(emulation, arguments);
  for (const auto& [name, error] : emulation.errors) {
    if (error > arguments.tolerance) {
      fail("output \"{}\" differs from the host's by {:.2g}, over the --tolerance of {}", name,
           error, arguments.tolerance);
    }
  }
}

}  // namespace runnel::cli
