#pragma once

#include "graph/graph.h"

namespace runnel::ops {

Value concat(Values parts, int axis);
/// Joins along a new axis.
Value stack(Values parts, int axis);

/// Concatenates `fill`, a single element of x's type, on both sides of an axis. A negative amount
/// crops.
Value pad(Value x, int axis, int64_t before, int64_t after, Value fill);
Value pad(Value x, int axis, int64_t before, int64_t after, double fill = 0);

/// x with `part` in place of the elements from `start` along `axis`.
Value replace_slice(Value x, int axis, int64_t start, Value part);

/// Producers write their part straight into the result when its strides suit them.
struct Concat final : Op {
  Concat(int along, Shape offsets) : axis(along), starts(std::move(offsets)) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  int axis;
  /// Where each part starts along the axis.
  Shape starts;
};

}  // namespace runnel::ops
