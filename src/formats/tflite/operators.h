// The TFLite operators that Runnel reads, one file for each family. docs/tflite.md lists them.
#pragma once

#include "formats/tflite/call.h"
#include "graph/fail.h"
#include "graph/shape.h"

namespace runnel::tflite {

struct Operator {
  std::string_view name;
  /// Adds ONNX nodes, and returns the stored form of each output.
  Names (*translate)(Call&);
  /// Its options' number in the schema's union, if it reads any.
  int options_kind = -1;
};

using Operators = std::span<const Operator>;

Operators control_operators();
Operators elementwise_operators();
Operators image_operators();
Operators layer_operators();
Operators layout_operators();
Operators recurrent_operators();
Operators reduction_operators();
Operators slicing_operators();
Operators spectrum_operators();

/// An ONNX operator's name as a template argument.
template <size_t length>
struct OnnxName {
  constexpr OnnxName(const char (&name)[length]) {  // NOLINT(google-explicit-constructor)
    std::copy_n(name, length, text);
  }
  char text[length];
};

/// From TFLite's order of an image's axes to ONNX's, and back.
inline const Shape to_channels_first = {0, 3, 1, 2}, to_channels_last = {0, 2, 3, 1};

/// The bias of a product of two inputs, as a plain float tensor.
Name float_bias(Call& call, size_t input, size_t weights, size_t bias);

}  // namespace runnel::tflite
