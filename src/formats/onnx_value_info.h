#pragma once

#include <string>
#include <string_view>

#include "runnel/tensor.h"

namespace runnel {

/// An input or output as a graph declares it.
struct DeclaredValue {
  TensorInfo info;
  bool has_type = false;
  /// The name of its type if that is not a tensor that Runnel can hold; otherwise empty.
  std::string foreign_type;
};

DeclaredValue read_value_info(std::string_view message);

}  // namespace runnel
