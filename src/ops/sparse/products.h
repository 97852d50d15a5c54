// Lowers dense layers and convolutions to the sparse kernels. Each function emits nothing and
// returns false where the dense kernel should run.
#pragma once

#include "kernels/params/geometry.h"
#include "kernels/params/product.h"
#include "ops/core/sum_lowering.h"

namespace runnel::ops {

/// Float32 or int32.
bool lower_sparse_sum(Lowering& lowering, const Sum& sum, Value result);

/// For an integer sum with these parameters.
bool lower_sparse_integer_sum(Lowering& lowering, Node& node,
                              const kernels::IntegerProductParams& params);
/// Whether an integer sum would run sparse, if its input needed no copy.
bool is_sparse_integer_sum(const Values& inputs, const Shape& result,
                           const kernels::Geometry& geometry);
/// What a sparse kernel would gain on a convolution over the dense one, or else 1.
double sparse_convolution_gain(Value windows, Value weights, const Shape& result,
                               const kernels::Geometry& geometry);

}  // namespace runnel::ops
