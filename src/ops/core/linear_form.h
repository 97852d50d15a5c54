#pragma once

#include <optional>

#include "kernels/params/integer.h"

namespace runnel::ops {

/// A sum of two int8 tensors rounds five times. Most often one multiply-add and shift gives the
/// same byte for every pair of inputs, at a fifth of the cost. Empty if none is found, or if so few
/// `elements` would not repay the search.
std::optional<kernels::IntegerMapParams::Linear> linear_form(
    const kernels::IntegerMapParams& params, int64_t elements);

}  // namespace runnel::ops
