#pragma once

#include <cstddef>
#include <span>

#include "graph/source.h"

namespace runnel {

/// Whether the bytes carry TFLite's file identifier.
bool is_tflite(std::span<const std::byte> bytes);

/// The model in ONNX operators, with the file's names, layouts and types.
SourceModel read_tflite(std::span<const std::byte> bytes);

}  // namespace runnel
