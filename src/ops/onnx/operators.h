// ONNX's operators, each defined by the primitives that it expands to.
//
// To add one, write its definition in its family's file and give it a row in that file's table.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ops/onnx/call.h"

namespace runnel::onnx {

/// The newest opset whose changes the definitions have been checked against.
constexpr int newest_opset = 29;

struct Operator {
  static constexpr int any_number = 1 << 30;
  static constexpr int no_input = -1;

  /// After its domain and a dot, unless it is ONNX's own.
  std::string_view name;
  /// Null for control flow, which the specialiser expands because it owns the scopes.
  Operands (*define)(const Call&);
  int max_inputs;
  /// Those that it honours, between spaces. "mode=a|b" honours only those values, and "to=TYPE"
  /// only the element types that Runnel has. Any other attribute or value is refused.
  std::string_view attributes = "";
  /// For the page of operators.
  std::string_view note = "";
  /// The outputs are float16 when this input is. With `no_input`, the definition says itself.
  int typed_like = 0;
};

struct Family {
  std::string_view title;
  std::span<const Operator> operators;
};

std::span<const Family> families();
/// As in `Operator::name`.
std::string full_name(const SourceNode& node);
/// Null if there is none.
const Operator* find_operator(const SourceNode& node);
/// What keeps this node from running, leaving aside its bodies.
std::vector<std::string> unsupported_features(const SourceNode& node);
/// Runs the definition, and marks its float16 outputs.
Operands expand(const Operator& op, const Call& call);

/// The operators that are refused past `newest_opset`. ONNX has changed their meaning before under
/// the same inputs and attributes, so a later change might not be noticed.
std::span<const std::string_view> redefined_operators();

Family activation_family();
Family arithmetic_family();
Family convolution_family();
Family fourier_family();
Family generator_family();
Family indexing_family();
Family layout_family();
Family matrix_family();
Family microsoft_family();
Family normalisation_family();
Family pooling_family();
Family quantised_family();
Family recurrent_family();
Family reduction_family();
Family resize_family();
Family sequence_family();

}  // namespace runnel::onnx
