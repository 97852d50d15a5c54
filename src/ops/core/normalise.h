#pragma once

#include "graph/graph.h"
#include "kernels/params/codes.h"

namespace runnel::ops {

using kernels::Normalisation;

/// Float32 only. Apply any scale and bias afterwards.
Value normalise(Normalisation kind, Value x, int axis, float epsilon = 0);

struct Normalise final : Op {
  Normalise(Normalisation method, int along, float offset)
      : kind(method), axis(along), epsilon(offset) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  Normalisation kind;
  int axis;
  float epsilon;
};

}  // namespace runnel::ops
