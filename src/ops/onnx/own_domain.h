#pragma once

#include <string_view>

namespace runnel::onnx {

/// Of the operators that ONNX lacks.
constexpr std::string_view own_domain = "runnel";

}  // namespace runnel::onnx
