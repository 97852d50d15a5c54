#include <fmt/format.h>

#include <algorithm>

#include "cli/assumed_shapes.h"
#include "cli/commands/commands.h"
#include "cli/layers.h"
#include "cli/table.h"
#include "cli/timing.h"
#include "compiler/configured_model.h"

namespace runnel::cli {
namespace {

struct Inspection {
  Model model;
  Shapes assumed;
  std::optional<Summary> summary;
  std::map<std::string, Timing> timing;
  std::string why_no_summary;
};

/// An open shape, or an integer that may decide a shape or a branch.
bool may_need_option(const TensorInfo& input) {
  return !is_fixed(input) || input.type != DataType::float32;
}

Inspection examine(const ModelArguments& arguments) {
  const Options options = to_options(arguments);
  Inspection found{Model::load(arguments.model, options)};
  found.assumed = assume_shapes(found.model, options);
  try {
    const Stream stream = open_stream(arguments.model, options, found.assumed);
    found.summary = stream.summary();
    found.timing = stream.timing();
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    // People inspect a model to learn which options it needs, so lacking them is no failure.
    if (std::ranges::none_of(found.model.inputs(), may_need_option)) throw;
    found.why_no_summary = error.what();
  }
  return found;
}

/// Each dimension as its size, its name, or null.
Json shape_json(const TensorInfo& info) {
  if (!info.has_rank) return nullptr;
  Json shape = Json::array();
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const bool is_named = axis < info.dimension_names.size() && !info.dimension_names[axis].empty();
    if (info.shape[axis] >= 0) {
      shape.push_back(info.shape[axis]);
    } else {
      shape.push_back(is_named ? Json(info.dimension_names[axis]) : Json());
    }
  }
  return shape;
}

std::string shape_text(const TensorInfo& info) {
  if (!info.has_rank) return "unknown";
  std::vector<std::string> sizes;
  for (const Json& size : shape_json(info)) {
    if (size.is_null()) {
      sizes.emplace_back("?");
    } else {
      sizes.push_back(size.is_string() ? size.get<std::string>() : size.dump());
    }
  }
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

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
  std::string flags;
  for (const auto& [input, output] : found.model.likely_state()) {
    flags += fmt::format(" --state {}={}", input, output);
  }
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

void inspect(const ModelArguments& arguments) {
  (arguments.json ? report_json : report_text)(examine(arguments));
}

}  // namespace runnel::cli
