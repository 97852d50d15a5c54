#pragma once

#include "graph/graph.h"
#include "kernels/params/codes.h"

namespace runnel::ops {

using kernels::Reduction;

/// Each reduced axis stays, with length 1. Reducing nothing gives the reduction's identity.
Value reduce(Reduction reduction, Value x, Axes axes);
Value mean(Value x, const Axes& axes);

/// Inclusive running sum.
Value cumulative_sum(Value x, int axis);

struct Ranked {
  Value values;
  Value indices;
};
/// The best `count` along an axis, best first; the lower index wins a tie. NaN is the largest.
Ranked top_k(Value x, int axis, int64_t count, bool largest);

struct Reduce final : Op {
  Reduce(Reduction kind, Axes over) : reduction(kind), axes(std::move(over)) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;
  /// An input as [result..., reduced axes...].
  Value reduced_last(Value x, Shape result) const;

  Reduction reduction;
  /// Sorted, and each longer than 1.
  Axes axes;
};

struct CumulativeSum final : Op {
  explicit CumulativeSum(int along) : axis(along) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  int axis;
};

struct TopK final : Op {
  TopK(int along, int64_t kept, bool descending) : axis(along), count(kept), largest(descending) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  int axis;
  int64_t count;
  bool largest;
};

}  // namespace runnel::ops
