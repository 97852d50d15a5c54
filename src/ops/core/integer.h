// The primitives of a quantised model. Only the passes in compiler/integer make them, and they give
// the same bytes on every target.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "kernels/params/integer.h"
#include "kernels/params/product.h"
#include "ops/core/recurrent.h"

namespace runnel::ops {

/// From int32 sums to int8. The two values are int32 constants of one shape, as kernels::Rescale.
struct Rescaling {
  Value multiplier;
  Value shifts;
  int32_t zero_point = 0;
  int32_t low = INT8_MIN;
  int32_t high = INT8_MAX;
  bool rounds_once = false;
};

/// Over the last `depth_rank` axes of int8 `a`: the sum of its products with the constant int8
/// `weights`, or a reduction if there are none. It starts from the int32 `start`, which like the
/// rescaling broadcasts to the result. With no rescaling, the result is int32.
Value integer_sum(Value a, Value weights, int depth_rank, kernels::Reduction reduction, Value start,
                  const std::optional<Rescaling>& rescaling);

/// Its inputs are `a`, the weights, `start`, and others that broadcast to the result.
bool is_integer_sum(const Node& node);
/// How an integer sum rescales; null for any other node.
const kernels::IntegerProductParams* integer_sum_params(const Node& node);

/// The sum of each channel's int8 weights, as int32, without the summed axes.
Value weight_sums(Value weights, int depth_rank);

/// `params` without its loops. For a look-up, b is the table.
Value integer_map(const kernels::IntegerMapParams& params, Value a, Value b = {});
/// How many of an integer map's inputs it reads element by element; 0 for any other node.
size_t integer_map_operands(const Node& node);

/// `params` without its loops. `powers` holds its tables.
Value integer_softmax(const kernels::IntegerSoftmaxParams& params, Value x, int axis, Value powers);

/// The types are those of kernels::IntegerRecurrentParams, and biases are int32. The multipliers
/// are int32, one for each row of the weights.
struct IntegerLayer {
  kernels::IntegerRecurrentParams params;
  bool reversed = false;
  int32_t input_zero_point = 0;
};
RecurrentOutputs integer_recurrent(const IntegerLayer& layer, const RecurrentInputs& inputs,
                                   Value input_multipliers, Value recurrent_multipliers);

}  // namespace runnel::ops
