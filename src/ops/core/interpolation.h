// Smooth resizing is built as a gather, a product with a table and a sum, which streaming and
// export understand. Just before lowering, the three become one pass over memory.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "kernels/params/interpolation.h"

namespace runnel::ops {

struct Interpolation {
  Value source;
  int axis;
  int64_t taps;
  /// Both are [output][tap].
  std::vector<int32_t> positions;
  std::vector<double> weights;
  /// False if the taps were evenly spaced. They are then a view, and `source` a copy of it.
  bool is_gathered;
};

/// If x is such a sum, in float32.
std::optional<Interpolation> find_interpolation(Value x);

/// The result lacks the summed axis.
Value interpolate(const Interpolation& found);
/// For a source of integers, and weights that are whole numbers. `params` is without its loops.
Value interpolate(const Interpolation& found, const kernels::IntegerInterpolationParams& params);

}  // namespace runnel::ops
