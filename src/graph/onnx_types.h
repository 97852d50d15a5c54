#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runnel/tensor.h"

namespace runnel {

/// The element type with this number in ONNX, if Runnel has it.
std::optional<DataType> type_numbered(int64_t code);
/// A name for any of ONNX's element types, for errors.
std::string name_of_type_numbered(int64_t code);

}  // namespace runnel
