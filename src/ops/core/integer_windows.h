// An int8 convolution or dense layer as a microcontroller runs it, with its windows and padding
// spelled out. Only `use_window_kernels` makes these, just before lowering.
#pragma once

#include "graph/graph.h"
#include "kernels/params/product.h"
#include "kernels/params/windows.h"

namespace runnel::ops {

/// Its inputs are those of an integer sum:
///   x        [batch, y, x, group, channel]
///   weights  [group, filter, y tap, x tap, channel]
///   start, and any multipliers and shifts  [group, filter]
/// Its result is [batch, y, x, group, filter].
struct IntegerWindows final : Op {
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  /// Without their strides.
  kernels::WindowAxis y, x;
  int8_t padding = 0;
  /// How the sums are rescaled. A pooling has no b, though it is given weights of 1.
  kernels::IntegerProductParams params;
};

}  // namespace runnel::ops
