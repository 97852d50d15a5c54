#pragma once

#include <vector>

#include "graph/graph.h"
#include "ops/core/sum_lowering.h"
#include "ops/core/view.h"

namespace runnel::ops {

/// The sum of a * b over their last `depth_rank` axes, which must agree. The other axes broadcast
/// and make the result's shape. Float32 is vectorised; float64, int32 and int64 are exact and slow.
Value product(Value a, Value b, int depth_rank);

/// NumPy's matmul.
Value matmul(Value a, Value b);

/// x is [batch, channels, space...] and already padded; `weights` is [filters, channels / groups,
/// kernel...]. Add a bias afterwards: it is fused back.
Value convolve(Value x, Value weights, const Shape& strides, const Shape& dilations,
               int64_t groups);

/// Both inputs have the same rank. If only one is constant, it is the second.
struct Product final : Op {
  explicit Product(int summed) : depth_rank(summed) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  int depth_rank;
};

/// A float32 product of that shape, and what follows it. Only the last pass makes these.
Value fused_product(Value a, Value b, const Shape& shape, const Epilogue& epilogue);

/// The epilogue as maps, for sums that come from a kernel that has none.
Value finished(Value sums, const Epilogue& epilogue);

struct FusedProduct final : Op {
  FusedProduct(Shape result, float least, float most)
      : shape(std::move(result)), low(least), high(most) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;
  Epilogue epilogue(const Values& inputs) const;

  Shape shape;
  float low, high;
};

/// A Product or a FusedProduct.
bool is_product(const Node& node);
/// Of such a node, were it to have these inputs.
Epilogue epilogue_of(const Node& product, const Values& inputs);

}  // namespace runnel::ops
