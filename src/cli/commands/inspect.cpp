#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/html_report.h"
#include "cli/inspection.h"
#include "cli/layers.h"
#include "cli/table.h"
#include "cli/timing.h"

namespace runnel::cli {
namespace {

Json tensors_json(const std::vector<TensorInfo>& infos) {
  Json list = Json::array();
  for (const TensorInfo& info : infos) {
    list.push_back(
        {{"name", info.name}, {"type", name_of(info.type)}, {"shape", shape_json(info)}});
  }
  return list;
}

void report_json(const Inspection& found) {
  Json report = {{"inputs", tensors_json(found.model.inputs())},
                 {"outputs", tensors_json(found.model.outputs())},
                 {"likely_state", found.model.likely_state()},
                 {"metadata", found.model.metadata()},
                 {"assumed_shapes", found.assumed}};
  if (!found.timing.empty()) report["timing"] = timing_json(found.timing);
  if (const auto& summary = found.summary) {
    report["layers"] = Json::array();
    for (const Layer& layer : summary->layers) report["layers"].push_back(layer_json(layer));
    report.update({{"instruction_set", summary->instruction_set},
                   {"macs", summary->macs},
                   {"constant_bytes", summary->constant_bytes},
                   {"io_bytes", summary->io_bytes},
                   {"state_bytes", summary->state_bytes},
                   {"scratch_bytes", summary->scratch_bytes}});
  } else {
    report["why_no_layers"] = found.why_no_summary;
  }
  print_json(report);
}

void print_tensors(const Model& model) {
  Table table({"", "name", "type", "shape"});
  const auto add = [&](const char* kind, const std::vector<TensorInfo>& infos) {
    for (const auto& info : infos)
      table.add({kind, info.name, name_of(info.type), shape_text(info)});
  };
  add("input", model.inputs());
  add("output", model.outputs());
  table.print();
}

void print_summary(const Summary& summary) {
  Table table(
      {"layer", "op", "kernel", "type", "shape", ">MACs", ">weight bytes", ">output bytes"});
  for (const Layer& layer : summary.layers) {
    table.add({layer.name, layer.op, layer.kernel, name_of(layer.type), to_string(layer.shape),
               std::to_string(layer.macs), std::to_string(layer.weight_bytes),
               std::to_string(layer.output_bytes)});
  }
  table.print();
  fmt::print("\n{} layers, {} MACs per step, on {}\n", summary.layers.size(), summary.macs,
             summary.instruction_set);
  fmt::print("bytes: {} constant, {} io (of which {} state), {} scratch\n", summary.constant_bytes,
             summary.io_bytes, summary.state_bytes, summary.scratch_bytes);
}

void report_text(const Inspection& found) {
  print_tensors(found.model);
  const std::string flags = state_flags(found.model);
  if (!flags.empty()) fmt::print("\nlikely state:{}\n", printable(flags));
  for (const auto& [key, value] : found.model.metadata()) {
    fmt::print("metadata {}: {:.100}\n", printable(key), printable(value));
  }

  fmt::print("\n");
  if (!found.summary) {
    fmt::print("The layers need --shape or --const: {}\n", printable(found.why_no_summary));
    return;
  }
  if (!found.assumed.empty()) fmt::print("{}:\n", printable(describe_assumed(found.assumed)));
  print_summary(*found.summary);
  if (found.timing.empty()) return;
  fmt::print("\n");
  print_timing(found.timing);
}

}  // namespace

void inspect(const InspectArguments& arguments) {
  const Inspection found = examine(arguments, !arguments.html.empty());
  if (!arguments.html.empty()) {
    const std::string page = html_report(arguments.model.filename().string(), found);
    save_file(arguments.html, std::as_bytes(std::span(page)));
  }
  arguments.json ? report_json(found) : report_text(found);
}

}  // namespace runnel::cli
