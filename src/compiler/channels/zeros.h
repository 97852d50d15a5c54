// Finds the filters and columns of weights that hold only zeros.
#pragma once

#include <vector>

#include "graph/graph.h"

namespace runnel::channels {

/// A quick look at what the weights are computed from. It computes nothing, and reads about two
/// elements for each position along each axis, so models with nothing to remove pay little.
bool may_have_zero_slices(Value weights);

/// For each position along the axis, whether the weights there are all zero.
std::vector<bool> zero_slices(Value weights, int axis);

/// The number at each position along an axis of a constant, or NaN where there are several.
std::vector<double> uniform_slices(Value constant, int axis);

}  // namespace runnel::channels
