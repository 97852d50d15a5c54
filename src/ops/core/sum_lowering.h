// Lowers a product or a reduction: chooses the axis that vectors run along, the tile, and how the
// weights are packed.
#pragma once

#include <limits>

#include "graph/graph.h"
#include "kernels/params/codes.h"

namespace runnel::ops {

/// What follows a product while its sums are in registers, in this order. The values are optional,
/// have the result's rank, and broadcast to it.
struct Epilogue {
  Value bias;
  Value residual;
  /// Multiplies negative results.
  Value slope;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();

  bool clamps() const { return low != Epilogue().low || high != Epilogue().high; }
};

/// Over the axes of `a` that follow those of the result: the sum of a * b, or a reduction of a.
/// With float16 or int8 weights as b, it has no epilogue, and b has an axis that a lacks.
struct Sum {
  Value a;
  Value b;
  kernels::Reduction reduction = kernels::Reduction::sum;
  Epilogue epilogue;
};

struct SumLayout;
/// Cuts constant b into panels as wide as a tile, each of which is then read straight through. Any
/// axis of b past the layout's stays innermost. Without `emits`, only works out the strides.
void pack_panels(Lowering& lowering, Value b, SumLayout& layout, bool emits = true);

void lower_sum(Lowering& lowering, const Sum& sum, Value result);

}  // namespace runnel::ops
