#pragma once

#include <string_view>

#include "ops/onnx/call.h"

namespace runnel::onnx {

/// The matrix product of a and b, which are inputs `left` and `right` or were made from them.
Value multiply_inputs(const Call& call, Value a, size_t left, Value b, size_t right);

/// Operands share a type that `product` takes.
Value einsum(std::string_view equation, const Values& operands);

}  // namespace runnel::onnx
