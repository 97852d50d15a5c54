// What ONNX's quantised operators share with ONNX Runtime's.
#pragma once

#include "ops/onnx/call.h"

namespace runnel::onnx {

/// Input `index` as a scale or zero point that broadcasts over x: per tensor, along `axis`, or as
/// it stands.
Value aligned_parameter(const Call& call, size_t index, Value x, int axis);

/// The reals that x stands for. The zero point may be null.
Value to_reals(Value x, Value scale, Value zero_point);
/// Input `index` as reals, given that its scale and optional zero point follow it.
Value real_input(const Call& call, size_t index, int axis = 0);
/// x as integers, with the scale at input `index`. The zero point follows, or is a 0 of `type`.
Value integer_output(const Call& call, Value x, size_t index, DataType type);

}  // namespace runnel::onnx
