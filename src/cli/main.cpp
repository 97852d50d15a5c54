#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <cstdio>
#include <limits>

#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/table.h"

namespace runnel::cli {
namespace {

using Strings = std::vector<std::string>;

constexpr int bad_model_or_input = 1;
constexpr int bad_usage = 2;
constexpr const char* no_command =
    "name a command: run, inspect, bench, export, quantize, evaluate, compile or emulate";

const CLI::Range& positive() {
  static const CLI::Range range(1, std::numeric_limits<int>::max(), "POSITIVE");
  return range;
}

/// One value each time it is given, so that it never swallows a MODEL that follows it.
CLI::Option& add_repeated(CLI::App& command, const char* name, const char* form, Strings& values,
                          const char* help) {
  const auto append = [&values](const Strings& more) { values.append_range(more); };
  return *command.add_option_function<Strings>(name, append, help)
              ->type_name(form)
              ->allow_extra_args(false);
}

void add_inputs(CLI::App& command, Strings& inputs, const char* help) {
  add_repeated(command, "-i,--input", "NAME=FILE", inputs, help);
  add_repeated(command, "INPUTS", "", inputs, "More inputs, as for -i").allow_extra_args();
}

CLI::App& add_command(CLI::App& app, const char* name, const char* job, ModelArguments& arguments) {
  CLI::App& command = *app.add_subcommand(name, job);
  command.add_option("MODEL", arguments.model, "An ONNX or TFLite file")->required()->type_name("");
  add_repeated(command, "--shape", "NAME=1,576", arguments.shapes, "Fix an input's shape");
  add_repeated(command, "--const", "NAME=16000", arguments.constants, "Fix an input's value");
  add_repeated(command, "--state", "INPUT=OUTPUT", arguments.state,
               "Feed an output back to an input, from zeros");
  add_repeated(command, "--stream-axis", "NAME=2", arguments.stream_axes,
               "Stream an offline model along this axis of an input");
  add_repeated(command, "--function", "NAME", arguments.functions,
               "Declare a function that the bundle's program will define");
  command.add_option("--chunk", arguments.chunk, "Frames per step along it (default: 1)")
      ->check(positive());
  command.add_option("--threads", arguments.threads, "The most threads for a step (default: 1)")
      ->check(positive());
  command
      .add_option("--weights", arguments.weights,
                  "How to store float layers' weights (default: f32)")
      ->check(CLI::IsMember({"f32", "f16", "int8"}));
  command.add_flag("--no-optimise", arguments.no_optimise, "Run each operator on its own");
  command.add_flag("--json", arguments.json, "Print JSON");
  return command;
}

void add_data_options(CLI::App& command, RunArguments& arguments) {
  add_inputs(command, arguments.inputs, "A .npy, .npz, .pb or audio file");
  command.add_option("-o,--output", arguments.output, "A .npz, .npy, .json or .wav file")
      ->type_name("FILE");
  add_repeated(command, "--select", "NAME", arguments.selected, "Keep only this output");
  command.add_option("--rate", arguments.rate, "Resample audio to this rate, in Hz")
      ->check(positive());
  command.add_option("--hop", arguments.hop, "New samples per frame (default: the whole frame)")
      ->check(positive());
}

void add_jit(CLI::App& command, ModelArguments& arguments) {
  command.add_flag("--jit", arguments.jit, "Build the model's kernels with the system's compiler");
}

void add_run(CLI::App& app, RunArguments& arguments) {
  CLI::App& command = add_command(app, "run", "Run a model on arrays or audio", arguments);
  add_data_options(command, arguments);
  add_jit(command, arguments);
  command.callback([&arguments] { run(arguments); });
}

void add_inspect(CLI::App& app, InspectArguments& arguments) {
  CLI::App& command =
      add_command(app, "inspect", "Show a model's inputs, outputs, layers and memory", arguments);
  command.add_option("--html", arguments.html, "Also write a page, with times and a map of memory")
      ->type_name("FILE");
  command.callback([&arguments] { inspect(arguments); });
}

void add_bench(CLI::App& app, BenchArguments& arguments) {
  CLI::App& command = add_command(app, "bench", "Time a model's step", arguments);
  add_inputs(command, arguments.inputs, "A .npy, .npz or .pb file, in place of noise");
  command.add_option("--seconds", arguments.seconds, "How long to measure (default: 1)")
      ->check(CLI::Range(0.0, 3600.0));
  command.add_flag("--profile", arguments.profile, "Also time each layer");
  add_jit(command, arguments);
  command.callback([&arguments] { bench(arguments); });
}

void add_export(CLI::App& app, ExportArguments& arguments) {
  CLI::App& command =
      add_command(app, "export", "Save one step of a streamed model as ONNX", arguments);
  command.add_option("-o,--output", arguments.output, "The .onnx file to write")
      ->required()
      ->type_name("FILE");
  command.callback([&arguments] { export_step(arguments); });
}

void add_quantize(CLI::App& app, QuantizeArguments& arguments) {
  CLI::App& command = add_command(app, "quantize", "Convert a model to int8", arguments);
  command.alias("quantise");
  QuantizeOptions& options = arguments.options;
  command.add_option("--calibrate", arguments.data, "A .npz with the samples of each input")
      ->required()
      ->type_name("FILE");
  command.add_option("-o,--output", arguments.output, "The ONNX file to write")
      ->required()
      ->type_name("FILE");
  command.add_option("--method", arguments.method, "How to choose ranges (default: min-max)")
      ->check(CLI::IsMember({"min-max", "percentile", "kl"}));
  command.add_option("--percentile", options.percentile, "For that method (default: 99.99)")
      ->check(CLI::Range(50.0, 100.0));
  command.add_option("--scales", arguments.scales, "Their form (default: affine)")
      ->check(CLI::IsMember({"affine", "symmetric", "power-of-two"}));
  command.add_flag("--per-channel,!--per-tensor", options.per_channel,
                   "The weights' scales (default: per channel)");
  add_repeated(command, "--keep-float", "LAYER", options.keep_float,
               "A node, an operator, or the start of node names and *");
  command
      .add_option("--min-snr", options.min_snr_db,
                  "Keep layers in float to reach this many dB (default: 20; 0 for none)")
      ->check(CLI::Range(0.0, 200.0));
  command.add_flag("--integer-io", options.integer_io, "Make the inputs and outputs int8 too");
  command.callback([&arguments] { quantize(arguments); });
}

void add_evaluate(CLI::App& app, EvaluateArguments& arguments) {
  CLI::App& command =
      add_command(app, "evaluate", "Measure a model against labels or another model", arguments);
  command.add_option("--data", arguments.data, "A .npz with the samples of each input, and labels")
      ->required()
      ->type_name("FILE");
  command.add_option("--against", arguments.against, "The model to compare with")
      ->type_name("MODEL");
  command
      .add_option("--select", arguments.scores, "The output with the scores (default: the first)")
      ->type_name("NAME");
  command.add_option("--top-k", arguments.top_k, "The largest k to report (default: 5)")
      ->check(positive());
  command.callback([&arguments] { evaluate(arguments); });
}

/// Returns the option for the target.
CLI::Option& add_build_options(CLI::App& command, BuildOptions& options, const Strings& targets) {
  command.add_option("--optimize", options.optimize, "What to favour (default: speed)")
      ->check(CLI::IsMember({"speed", "size"}));
  command.add_option("--compiler", options.compiler, "What builds a microcontroller's code")
      ->check(CLI::IsMember({"gcc", "clang"}));
  return *command.add_option("--target", options.target, "The CPU")->check(CLI::IsMember(targets));
}

void add_compile(CLI::App& app, CompileArguments& arguments) {
  CLI::App& command = add_command(app, "compile", "Write a model as C++ with no heap", arguments);
  BundleOptions& bundle = arguments.bundle;
  command.add_option("-o,--output", arguments.folder, "The folder for the bundle")
      ->type_name("DIR")
      ->required();
  command.add_option("--name", arguments.name, "Of its files and function (default: the model's)");
  add_build_options(command, bundle.build, bundle_targets()).default_str(bundle.build.target);
  command.add_flag("--glow", bundle.glow, "Add what programs for Glow's bundles expect");
  const CLI::AsSizeValue bytes(false);
  command.add_option("--max-ram", bundle.max_ram, "Fail past this size, such as 64K")
      ->transform(bytes);
  command.add_option("--max-flash", bundle.max_flash, "Fail past this size, such as 1M")
      ->transform(bytes);
  command.callback([&arguments] { compile(arguments); });
}

void add_emulate(CLI::App& app, EmulateArguments& arguments) {
  CLI::App& command = add_command(app, "emulate", "Run a model's bundle under QEMU", arguments);
  add_build_options(command, arguments.build, emulated_targets()).required();
  add_data_options(command, arguments);
  command.add_option("--steps", arguments.steps, "The most steps to run")->check(positive());
  command.add_option("--tolerance", arguments.tolerance, "Of the difference from the host")
      ->capture_default_str()
      ->check(CLI::NonNegativeNumber);
  command.callback([&arguments] { emulate(arguments); });
}

void dispatch(int argc, char** argv) {
  CLI::App app("Runs small streaming recurrent networks.", "runnel");
  app.set_version_flag("--version", fmt::format("runnel {}", version()));
  app.require_subcommand(0, 1);
  RunArguments run_arguments;
  InspectArguments inspect_arguments;
  BenchArguments bench_arguments;
  ExportArguments export_arguments;
  QuantizeArguments quantize_arguments;
  EvaluateArguments evaluate_arguments;
  CompileArguments compile_arguments;
  EmulateArguments emulate_arguments;
  add_run(app, run_arguments);
  add_inspect(app, inspect_arguments);
  add_bench(app, bench_arguments);
  add_export(app, export_arguments);
  add_quantize(app, quantize_arguments);
  add_evaluate(app, evaluate_arguments);
  add_compile(app, compile_arguments);
  add_emulate(app, emulate_arguments);
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError(no_command);
  } catch (const CLI::Success& request) {
    app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw UsageError(app.get_subcommands().empty() ? fmt::format("{}; {}", error.what(), no_command)
                                                   : error.what());
  }
  flush(stdout);
}

int report(int status, std::string_view message) {
  const char* hint = status == bad_usage ? "Add --help to see the options.\n" : "";
  std::fputs(fmt::format("error: {}\n{}", printable(message, Newlines::keep), hint).c_str(),
             stderr);
  return status;
}

}  // namespace
}  // namespace runnel::cli

int main(int argc, char** argv) {
  using namespace runnel::cli;
  try {
    dispatch(argc, argv);
    return 0;
  } catch (const UsageError& error) {
    return report(bad_usage, error.what());
  } catch (const std::bad_alloc&) {
    return report(bad_model_or_input, "out of memory");
  } catch (const std::exception& error) {
    return report(bad_model_or_input, error.what());
  }
}
