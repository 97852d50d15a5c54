#pragma once

#include <cstdint>
#include <string>

namespace runnel::tflite {

/// TFLite's name for the builtin operator with this code, supported or not.
std::string builtin_name(int64_t code);

}  // namespace runnel::tflite
