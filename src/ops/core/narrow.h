// Products and recurrent layers whose constant weights are stored as float16 or int8, with a scale
// for each output channel. Everything else about them is float32.
#pragma once

#include <optional>

#include "ops/core/recurrent.h"

namespace runnel::ops {

/// As `product`, or empty if the weights are not shared by enough outputs to fill a vector, as a
/// depthwise convolution's are not.
std::optional<Value> narrow_product(Value a, Value weights, int depth_rank, DataType type);

/// The outputs of `layer.apply`.
Values narrow_recurrent(const Recurrent& layer, const RecurrentInputs& inputs, DataType type);

}  // namespace runnel::ops
