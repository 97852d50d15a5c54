// Each gives a real value in the requested integer form with no float step, if it can.
#pragma once

#include <optional>

#include "compiler/integer/forms.h"

namespace runnel::integer {

/// A product of dequantised int8 and quantised weights, with its bias and clamp.
std::optional<Value> product_in_integers(Value x, const Request& request);
/// Pooling, or a mean.
std::optional<Value> reduction_in_integers(Value x, const Request& request);
/// A linear or cubic resize.
std::optional<Value> interpolation_in_integers(Value x, const Request& request);
/// A change of form, arithmetic on two tensors, any function of one, or a softmax.
std::optional<Value> elementwise_in_integers(Value x, const Request& request);

/// A product whose sums are wanted as floats or as int32, on the int8 kernel.
std::optional<Value> product_of_bytes(Value x);

/// The same integers in another form.
Value converted(const Integers& integers, const Request& request);

}  // namespace runnel::integer
