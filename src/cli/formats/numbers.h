#pragma once

#include <string>
#include <vector>

#include "runnel/tensor.h"

namespace runnel::cli {

enum class NumberStyle {
  /// Six digits, for a person.
  brief,
  /// Enough digits to read back exactly, and null for what is not finite.
  json,
};

std::vector<std::string> format_elements(const Tensor& tensor, NumberStyle style);

}  // namespace runnel::cli
