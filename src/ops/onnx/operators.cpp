#include "ops/onnx/operators.h"

#include <algorithm>
#include <unordered_map>

#include "graph/fail.h"
#include "graph/onnx_types.h"
#include "graph/text.h"
#include "ops/onnx/compose.h"
#include "ops/onnx/user_function.h"

namespace runnel::onnx {
namespace {

constexpr Operator control_operators[] = {
    {"If", nullptr, 1, "then_branch else_branch",
     "A condition on run-time data needs branches that give tensors of the same shapes."},
    {"Loop", nullptr, Operator::any_number, "body",
     "A condition on run-time data needs a trip count, and allows no scan outputs."},
    {"Scan", nullptr, Operator::any_number,
     "body num_scan_inputs directions scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     "Opset 8's `sequence_lens` is refused."},
};

/// Why an attribute is not honoured, if it is not.
std::optional<std::string> refusal(const Operator& op, const std::string& name,
                                   const Attribute& value) {
  for (std::string_view honoured : split_text(op.attributes, ' ')) {
    if (honoured == name) return {};
    if (!honoured.starts_with(name) || honoured[name.size()] != '=') continue;
    const std::string_view choices = honoured.substr(name.size() + 1);
    if (const auto* list = std::get_if<std::vector<std::string>>(&value)) {
      // Exporters differ in how they capitalise a recurrent layer's activations.
      for (const std::string& item : *list) {
        const auto is_item = [&](std::string_view choice) {
          return equal_ignoring_case(choice, item);
        };
        if (std::ranges::none_of(split_text(choices, '|'), is_item)) {
          return fmt::format("{} among the {} of {}", item, name, op.name);
        }
      }
    }
    const auto* integer = std::get_if<int64_t>(&value);
    const auto* text = std::get_if<std::string>(&value);
    // The definition reports an attribute of the wrong type.
    if (!integer && !text) return {};
    if (integer && choices == "TYPE") {
      if (*integer == 0 || type_numbered(*integer)) return {};
      return fmt::format("type {} in {}", name_of_type_numbered(*integer), op.name);
    }
    const std::string given = text ? *text : std::to_string(*integer);
    if (std::ranges::contains(split_text(choices, '|'), given)) return {};
    return fmt::format("{}={} in {}", name, given, op.name);
  }
  return fmt::format("attribute \"{}\" of {}", name, op.name);
}

}  // namespace

std::span<const Family> families() {
  static const Family all[] = {recurrent_family(),     matrix_family(),
                               convolution_family(),   pooling_family(),
                               normalisation_family(), activation_family(),
                               arithmetic_family(),    reduction_family(),
                               layout_family(),        indexing_family(),
                               resize_family(),        fourier_family(),
                               generator_family(),     quantised_family(),
                               microsoft_family(),     {"Control flow", control_operators},
                               sequence_family()};
  return all;
}

std::span<const std::string_view> redefined_operators() {
  static constexpr std::string_view names[] = {
      "DFT", "GroupNormalization", "HammingWindow", "LogSoftmax", "Resize", "Scan", "Softmax"};
  return names;
}

std::string full_name(const SourceNode& node) {
  return node.domain.empty() ? node.op : fmt::format("{}.{}", node.domain, node.op);
}

const Operator* find_operator(const SourceNode& node) {
  if (node.function) return &user_operator();
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> table;
    for (const Family& family : families()) {
      for (const Operator& op : family.operators) table[op.name] = &op;
    }
    return table;
  }();
  const auto found = by_name.find(full_name(node));
  return found == by_name.end() || node.op.contains('.') ? nullptr : found->second;
}

std::vector<std::string> unsupported_features(const SourceNode& node) {
  const Operator* op = find_operator(node);
  if (node.function) return {};
  if (is_lambda(node)) {
    return {fmt::format("a Lambda without its function: give \"{}\" in functions (--function)",
                        function_name(node))};
  }
  if (!op) return {"operator " + full_name(node)};
  std::vector<std::string> features;
  if (node.opset > newest_opset && std::ranges::contains(redefined_operators(), op->name)) {
    features.push_back(
        fmt::format("{} in opset {}, which is newer than {}", op->name, node.opset, newest_opset));
  }
  if (std::ssize(node.inputs) > op->max_inputs) {
    features.push_back(fmt::format("{} with {} inputs", op->name, node.inputs.size()));
  }
  for (const auto& [name, value] : node.attributes) {
    if (auto reason = refusal(*op, name, value)) features.push_back(std::move(*reason));
  }
  return features;
}

Operands expand(const Operator& op, const Call& call) {
  Operands outputs = op.define(call);
  if (op.typed_like != Operator::no_input && call.has_input(op.typed_like) &&
      call.operand(op.typed_like).is_float16) {
    for (Operand& output : outputs) {
      output.is_float16 =
          output.sequence || (output.tensor && output.tensor.type() == DataType::float32);
    }
  }
  return outputs;
}

}  // namespace runnel::onnx
