#include "formats/cell_metadata.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include "formats/metadata_version.h"
#include "graph/fail.h"

namespace runnel {
namespace {

constexpr MetadataVersion cell_version = {"runnel.quantisation", "1"};

struct Setting {
  std::string_view attribute;
  /// Followed by the name of one of the node's outputs, which is unique as a node's need not be.
  std::string_view prefix;
};
constexpr Setting settings[] = {{onnx::cell_bits_attribute, "runnel.cell_bits."},
                                {onnx::cell_clip_attribute, "runnel.cell_clip."},
                                {onnx::saturates_attribute, "runnel.saturates."}};

template <class Number>
Number parse(const std::string& text, Number most) {
  Number number = -1;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, number).ptr != end || !(number >= 0 && number <= most)) {
    fail("\"{}\" is not a number from 0 to {}", text, most);
  }
  return number;
}

using LayersByOutput = std::map<std::string_view, SourceNode*>;

void apply(const LayersByOutput& layers, const Setting& setting, const std::string& output,
           const std::string& text) {
  if (!layers.contains(output)) fail("no recurrent node has that output; quantise the model again");
  layers.at(output)->attributes[std::string(setting.attribute)] =
      setting.attribute == onnx::cell_clip_attribute
          ? Attribute(parse(text, std::numeric_limits<float>::max()))
          : Attribute(parse<int64_t>(text, onnx::max_cell_bits));
}

std::string as_text(const Attribute& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::format("{}", *integer);
  if (const auto* real = std::get_if<float>(&value)) return fmt::format("{}", *real);
  fail("a recurrent cell's bits or clip must be a number");
}

}  // namespace

bool is_recurrent(const SourceNode& node) {
  return node.domain.empty() && (node.op == "RNN" || node.op == "GRU" || node.op == "LSTM");
}

bool is_kept_in_metadata(std::string_view attribute) {
  return std::ranges::contains(settings, attribute, &Setting::attribute);
}

void apply_cell_metadata(SourceModel& model) {
  if (!cell_version.is_stated_by(model)) return;
  LayersByOutput layers;
  for (SourceNode& node : model.graph.nodes) {
    if (!is_recurrent(node)) continue;
    for (const std::string& output : node.outputs) layers.emplace(output, &node);
  }
  for (const auto& entry : model.metadata) {
    for (const Setting& setting : settings) {
      if (!entry.first.starts_with(setting.prefix)) continue;
      located(
          [&] { return fmt::format("metadata \"{}\"", entry.first); },
          [&] { apply(layers, setting, entry.first.substr(setting.prefix.size()), entry.second); });
    }
  }
}

std::map<std::string, std::string> metadata_with_cells(const SourceModel& model) {
  std::map<std::string, std::string> metadata = model.metadata;
  metadata.erase(cell_version.key);
  for (const Setting& setting : settings) {
    std::erase_if(metadata,
                  [&](const auto& entry) { return entry.first.starts_with(setting.prefix); });
    for (const SourceNode& node : model.graph.nodes) {
      const auto value = node.attributes.find(setting.attribute);
      const auto output = std::ranges::find_if_not(node.outputs, &std::string::empty);
      if (value == node.attributes.end() || output == node.outputs.end()) continue;
      metadata.emplace(cell_version.key, cell_version.number);
      metadata[std::string(setting.prefix) + *output] = as_text(value->second);
    }
  }
  return metadata;
}

}  // namespace runnel
