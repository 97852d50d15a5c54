#include "runnel/quantize.h"

#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/formats/json.h"
#include "cli/formats/npz.h"
#include "cli/progress.h"
#include "cli/table.h"

namespace runnel::cli {
namespace {

void report_json(const Quantized& result) {
  Json report = {{"bytes", result.onnx.size()},
                 {"snr_db", result.snr_db ? Json(*result.snr_db) : Json()},
                 {"was_rebuilt", result.was_rebuilt},
                 {"integer_layers", result.integer_layers},
                 {"float_layers", Json::array()},
                 {"integer_ports", Json::array()}};
  for (const auto& [name, op, reason] : result.float_layers) {
    report["float_layers"].push_back({{"name", name}, {"op", op}, {"reason", reason}});
  }
  for (const auto& [name, scale, zero_point] : result.integer_ports) {
    report["integer_ports"].push_back(
        {{"name", name}, {"scale", scale}, {"zero_point", zero_point}});
  }
  print_json(report);
}

void report_text(const Quantized& result, const std::filesystem::path& output) {
  fmt::print("\nlayers: {} in integers, {} in float\n", result.integer_layers.size(),
             result.float_layers.size());
  if (!result.float_layers.empty()) {
    Table table({"in float", "op", "because"});
    for (const auto& [name, op, reason] : result.float_layers) table.add({name, op, reason});
    table.print();
  }
  for (const auto& [name, scale, zero_point] : result.integer_ports) {
    fmt::print("{}: int8, with scale {} and zero point {}\n", printable(name), scale, zero_point);
  }
  if (result.was_rebuilt)
    fmt::print(
        "its loops or unrolled cells were rebuilt, which fixes its shapes to the samples'\n");
  if (result.snr_db)
    fmt::print("signal to noise on the calibration data: {:.1f} dB\n", *result.snr_db);
  fmt::print("wrote {}: {} bytes\n", printable(output.string()), result.onnx.size());
}

}  // namespace

void quantize(const QuantizeArguments& arguments) {
  QuantizeOptions options = arguments.options;
  options.method = calibration_named(arguments.method);
  options.scales = scales_named(arguments.scales);
  options.progress = show_progress(!arguments.json);
  const Model model = Model::load(arguments.model, to_options(arguments));
  const Tensors data = in_file(arguments.data, [&] { return read_npz(arguments.data); });
  const Quantized result = runnel::quantize(model, data, options);
  save_file(arguments.output, result.onnx);
  if (arguments.json) {
    report_json(result);
  } else {
    report_text(result, arguments.output);
  }
}

}  // namespace runnel::cli
