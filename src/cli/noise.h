#pragma once

#include <algorithm>
#include <random>

#include "runnel/tensor.h"

namespace runnel::cli {

/// For an input that the user gave no data for. Integers are zeros, which are valid as indices.
inline Tensor noise_for(const TensorInfo& input, std::mt19937& generator) {
  Tensor tensor(input.type, input.shape);
  if (input.type == DataType::float32) {
    std::normal_distribution<float> normal;
    std::ranges::generate(tensor.values<float>(), [&] { return normal(generator); });
  }
  return tensor;
}

}  // namespace runnel::cli
