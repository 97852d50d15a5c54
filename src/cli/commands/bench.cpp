#include <numeric>

#include "cli/assumed_shapes.h"
#include "cli/commands/commands.h"
#include "cli/inputs.h"
#include "cli/layers.h"
#include "cli/profile.h"
#include "cli/table.h"

namespace runnel::cli {
namespace {

struct Measurement {
  Shapes assumed;
  Summary summary;
  double load_milliseconds = 0;
  /// Of each step, sorted.
  std::vector<double> microseconds;
  /// Of each layer, with --profile.
  std::vector<double> layer_microseconds;

  double quantile(double share) const {
    return microseconds[static_cast<size_t>(share * static_cast<double>(microseconds.size() - 1))];
  }
};

Measurement measure(const BenchArguments& arguments) {
  Options options = to_options(arguments);
  const Model model = Model::load(arguments.model, options);
  const Inputs inputs = read_inputs(arguments.inputs, model, options);
  if (!inputs.audio.empty()) throw UsageError("bench takes .npy, .npz and .pb inputs");
  fix_shapes(options, model, inputs.arrays);

  Measurement result{assume_shapes(model, options)};
  const auto start = Clock::now();
  Stream stream = open_stream(arguments.model, options, result.assumed);
  result.load_milliseconds = microseconds_since(start) / 1000;
  result.summary = stream.summary();

  fill_with_noise(stream);
  set_inputs(stream, inputs.arrays);
  result.microseconds = time_steps(stream, arguments.seconds);
  if (arguments.profile) {
    result.layer_microseconds = time_layers(stream, result.microseconds.size());
  }
  return result;
}

void report_json(const Measurement& result) {
  Json report = {{"instruction_set", result.summary.instruction_set},
                 {"assumed_shapes", result.assumed},
                 {"load_milliseconds", result.load_milliseconds},
                 {"steps", result.microseconds.size()},
                 {"min_microseconds", result.quantile(0)},
                 {"median_microseconds", result.quantile(0.5)},
                 {"p99_microseconds", result.quantile(0.99)},
                 {"max_microseconds", result.quantile(1)},
                 {"macs", result.summary.macs}};
  for (size_t index = 0; index < result.layer_microseconds.size(); ++index) {
    const Layer& layer = result.summary.layers[index];
    Json entry = layer_json(layer);
    entry["microseconds"] = result.layer_microseconds[index];
    entry["macs_per_microsecond"] = rate_of(layer.macs, result.layer_microseconds[index]);
    report["layers"].push_back(std::move(entry));
  }
  print_json(report);
}

void print_profile(const std::vector<Layer>& layers, const std::vector<double>& times) {
  const double total = std::accumulate(times.begin(), times.end(), 0.0);
  Table table({"layer", "op", "kernel", "shape", ">µs", ">share", ">MACs", ">MACs/µs"});
  for (size_t index = 0; index < times.size(); ++index) {
    const Layer& layer = layers[index];
    table.add({layer.name, layer.op, layer.kernel, to_string(layer.shape),
               fmt::format("{:.3f}", times[index]),
               fmt::format("{:.1f}%", total > 0 ? 100 * times[index] / total : 0),
               std::to_string(layer.macs),
               fmt::format("{:.0f}", rate_of(layer.macs, times[index]))});
  }
  table.print();
  fmt::print("\n");
}

void report_text(const Measurement& result) {
  if (!result.assumed.empty()) fmt::print("{}:\n", printable(describe_assumed(result.assumed)));
  if (!result.layer_microseconds.empty()) {
    print_profile(result.summary.layers, result.layer_microseconds);
  }
  const double median = result.quantile(0.5);
  fmt::print("load  {:.2f} ms\n", result.load_milliseconds);
  fmt::print("step  median {:.2f} µs, 99th percentile {:.2f}, least {:.2f}, most {:.2f}\n", median,
             result.quantile(0.99), result.quantile(0), result.quantile(1));
  fmt::print("      {} steps on {}, {:.0f} MACs/µs\n", result.microseconds.size(),
             result.summary.instruction_set, rate_of(result.summary.macs, median));
}

}  // namespace

void bench(const BenchArguments& arguments) {
  const auto result = measure(arguments);
  arguments.json ? report_json(result) : report_text(result);
}

}  // namespace runnel::cli
