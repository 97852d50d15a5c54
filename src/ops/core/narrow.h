// Products and recurrent layers whose constant weights are stored as float16 or int8, with a scale
// for each output channel. Everything else about them is float32.
#pragma once

#include <array>
#include <optional>

#include "ops/core/recurrent.h"

namespace runnel::ops {

struct Narrowed {
  Value weights;
  /// Float32, without the summed axes.
  Value scales;
};
/// The nearest weights of that type.
Narrowed narrowed(Value weights, int depth_rank, DataType type);

/// As `product`, or empty if the weights are not shared by enough outputs to fill a vector, as a
/// depthwise convolution's are not.
std::optional<Value> narrow_product(Value a, const Narrowed& narrow, int depth_rank);

/// The outputs of `layer.apply`. `matrices` are of one type, and take the places of the input
/// weights, recurrent weights and projection.
/// With int8 weights, `may_round_rows` allows each row of floats to become 24-bit integers.
Values narrow_recurrent(const Recurrent& layer, RecurrentInputs inputs,
                        const std::array<Narrowed, 3>& matrices, bool may_round_rows);

}  // namespace runnel::ops
