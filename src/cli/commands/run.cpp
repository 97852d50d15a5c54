#include "api/stream_arrays.h"
#include "cli/commands/commands.h"
#include "cli/formats/json.h"
#include "cli/outputs.h"
#include "cli/table.h"
#include "compiler/configured_model.h"

namespace runnel::cli {
namespace {

/// Only state may be left out, and what no array fixes needs a shape.
void check_complete(const Model& model, const Options& options, const Inputs& inputs) {
  for (const TensorInfo& input : model.inputs()) {
    const std::string& name = input.name;
    if (inputs.arrays.contains(name)) continue;
    if (!inputs.audio.contains(name) && !options.state.contains(name)) {
      fail("input \"{0}\" is missing; give -i {0}=FILE, --const {0}=VALUE or --state {0}=OUTPUT",
           name);
    }
    if (!is_fixed(model.configured().without_time(input))) {
      fail("input \"{0}\" has the open shape {1}; fix it with --shape {0}=SIZE,SIZE,...", name,
           to_string(input.shape));
    }
  }
}

Outputs whole_outputs(const std::vector<TensorInfo>& selected, const Tensors& results) {
  Outputs outputs;
  for (const TensorInfo& output : selected) {
    outputs.recordings.emplace_back(output.name, results.at(output.name));
  }
  return outputs;
}

Outputs run_once(const Model& model, Tensors arrays, const RunArguments& arguments) {
  const std::vector<TensorInfo> selected =
      select_outputs(model.outputs(), arguments.selected, arguments.output);
  for (const TensorInfo& input : model.inputs()) {
    if (!arrays.contains(input.name)) arrays[input.name] = Tensor(input.type, input.shape);
  }
  return whole_outputs(selected, model.run(arrays));
}

Outputs run_frames(const Model& model, const Inputs& inputs, const RunArguments& arguments) {
  Stream stream = model.stream();
  const std::vector<TensorInfo> selected =
      select_outputs(stream.outputs(), arguments.selected, arguments.output);
  if (inputs.audio.empty()) return whole_outputs(selected, run_to_end(stream, inputs.arrays));
  Outputs outputs;
  for (const TensorInfo& output : selected)
    outputs.recordings.emplace_back(frame_info(stream, output));
  outputs.audio = run_audio(stream, inputs, {arguments.rate, arguments.hop}, outputs.recordings);
  return outputs;
}

Outputs compute(const RunArguments& arguments, Options options) {
  Model model = Model::load(arguments.model, options);
  const Inputs inputs = read_inputs(arguments.inputs, model, options);
  check_complete(model, options, inputs);
  check_hop(arguments.hop, inputs, options);
  if (inputs.audio.empty() && options.stream_axis.empty())
    return run_once(model, inputs.arrays, arguments);
  if (!inputs.arrays.empty()) {
    fix_shapes(options, model, inputs.arrays);
    model = Model::load(arguments.model, options);
  }
  return run_frames(model, inputs, arguments);
}

void report_json(const Outputs& outputs, const std::filesystem::path& file) {
  Json report = Json::object();
  if (const auto& audio = outputs.audio) {
    report = {{"rate", audio->rate},
              {"hop", audio->hop},
              {"frames", audio->frames},
              {"microseconds_per_frame", audio->microseconds_per_frame}};
  }
  if (file.empty()) {
    print_json(report, outputs.recordings);
    return;
  }
  report["file"] = file.string();
  for (const Recording& output : outputs.recordings)
    report["shapes"][output.name()] = output.shape();
  print_json(report);
}

void report_text(const Outputs& outputs, const std::filesystem::path& file) {
  if (file.empty()) {
    print_outputs(outputs);
  } else {
    for (const Recording& output : outputs.recordings) {
      fmt::print("wrote {} {} {} to {}\n", printable(output.name()), name_of(output.type()),
                 to_string(output.shape()), printable(file.string()));
    }
  }
  if (const auto& audio = outputs.audio) {
    fmt::print("{} frames, one every {} samples at {} Hz; {:.1f} µs per frame\n", audio->frames,
               audio->hop, audio->rate, audio->microseconds_per_frame);
  }
}

}  // namespace

void run(const RunArguments& arguments) {
  const std::filesystem::path& file = arguments.output;
  Options options = to_options(arguments);
  if (!file.empty()) check_output_path(file);
  const Outputs outputs = compute(arguments, std::move(options));
  if (!file.empty()) write_outputs(file, outputs, arguments.rate);
  arguments.json ? report_json(outputs, file) : report_text(outputs, file);
}

}  // namespace runnel::cli
