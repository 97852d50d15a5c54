#pragma once

#include <map>
#include <string>
#include <vector>

#include "runnel/tensor.h"

namespace runnel {

/// Pairs inputs with outputs of the same type and shape, by how alike their names are.
std::map<std::string, std::string> likely_state(const std::vector<TensorInfo>& inputs,
                                                const std::vector<TensorInfo>& outputs);

}  // namespace runnel
