#include "ops/core/product.h"

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"

namespace runnel::ops {
namespace {

Shape leading_axes(Value x, int depth_rank) {
  return {x.shape().begin(), x.shape().end() - depth_rank};
}

/// Repetition along a kept axis would only repeat the work.
Value without_repeats(Value x, int depth_rank) {
  if (x.made_by<Broadcast>() == nullptr) return x;
  Shape shape = x.input().shape();
  std::copy(x.shape().end() - depth_rank, x.shape().end(), shape.end() - depth_rank);
  return broadcast(x.input(), shape);
}

}  // namespace

Value product(Value a, Value b, int depth_rank) {
  if (a.type() != b.type()) fail("cannot multiply {} by {}", name_of(a.type()), name_of(b.type()));
  if (std::min(a.rank(), b.rank()) < depth_rank ||
      !std::equal(a.shape().end() - depth_rank, a.shape().end(), b.shape().end() - depth_rank)) {
    fail("the last {} axes of {} and {} must agree", depth_rank, to_string(a.shape()),
         to_string(b.shape()));
  }
  const Shape shape = broadcast_shapes(leading_axes(a, depth_rank), leading_axes(b, depth_rank));
  if (a.size() == 0 || b.size() == 0) return filled(a.graph(), a.type(), shape, 0);
  if (depth_rank == 0) return a * b;
  const int rank = std::max(a.rank(), b.rank());
  a = without_repeats(with_rank(a, rank), depth_rank);
  b = without_repeats(with_rank(b, rank), depth_rank);
  if (a.is_constant() && !b.is_constant()) std::swap(a, b);
  Shape computed = broadcast_shapes(leading_axes(a, depth_rank), leading_axes(b, depth_rank));
  return broadcast(emit(Product(depth_rank), {a, b}, a.type(), std::move(computed)), shape);
}

Value matmul(Value a, Value b) {
  if (a.rank() == 0 || b.rank() == 0) fail("cannot multiply a scalar as a matrix");
  if (a.dim(-1) != b.dim(b.rank() == 1 ? 0 : -2)) {
    fail("cannot multiply {} by {}: the input has {} features, but the weights expect {}",
         to_string(a.shape()), to_string(b.shape()), a.dim(-1), b.dim(b.rank() == 1 ? 0 : -2));
  }
  if (b.rank() == 1) return product(a, b, 1);
  const Value columns = move_axis(b, b.rank() - 2, b.rank() - 1);
  if (a.rank() == 1) return product(a, columns, 1);
  return product(unsqueeze(a, a.rank() - 1), unsqueeze(columns, b.rank() - 2), 1);
}

Value convolve(Value x, Value weights, const Shape& strides, const Shape& dilations,
               int64_t groups) {
  const int space = x.rank() - 2;
  if (space < 1 || weights.rank() != x.rank() || std::ssize(strides) != space ||
      std::ssize(dilations) != space) {
    fail("input {}, weights {}, {} strides and {} dilations do not agree in rank",
         to_string(x.shape()), to_string(weights.shape()), strides.size(), dilations.size());
  }
  if (groups < 1 || weights.dim(0) % groups != 0) {
    fail("{} filters cannot be shared among {} groups", weights.dim(0), groups);
  }
  if (x.dim(1) % groups != 0 || x.dim(1) / groups != weights.dim(1)) {
    fail("the input has {} channels, but the weights expect {} in each of {} groups", x.dim(1),
         weights.dim(1), groups);
  }
  for (int i = 0; i < space; ++i)
    x = unfold(x, 2 + i, {weights.dim(2 + i), strides[i], dilations[i]});

  // x becomes [batch, group, 1, place..., channel, tap...], and the weights [1, group,
  // filter, 1..., channel, tap...].
  Shape grouped = with_size(x.shape(), 1, weights.dim(1));
  grouped.insert(grouped.begin() + 1, {groups, 1});
  Shape filters = {1, groups, weights.dim(0) / groups};
  filters.insert(filters.end(), space, 1);
  filters.insert(filters.end(), weights.shape().begin() + 1, weights.shape().end());
  const Value sums =
      product(move_axis(reshape(x, grouped), 3, 3 + space), reshape(weights, filters), 1 + space);
  return reshape(sums,
                 with_size({x.shape().begin(), x.shape().begin() + 2 + space}, 1, weights.dim(0)));
}

std::string Product::describe() const { return fmt::format("product depth_rank={}", depth_rank); }
Values Product::apply(const Values& inputs) const {
  return {product(inputs[0], inputs[1], depth_rank)};
}
void Product::lower(Lowering& lowering, Node& node) const {
  lower_sum(lowering, {node.inputs[0], node.inputs[1]}, node.output());
}

Value fused_product(Value a, Value b, const Shape& shape, const Epilogue& epilogue) {
  return emit(FusedProduct(shape, epilogue.low, epilogue.high),
              {a, b, epilogue.bias, epilogue.residual, epilogue.slope}, a.type(), shape);
}

Value finished(Value sums, const Epilogue& epilogue) {
  for (const Value addend : {epilogue.bias, epilogue.residual})
    sums = addend ? sums + addend : sums;
  if (epilogue.slope) sums = map(Function::leaky, sums, epilogue.slope);
  return epilogue.clamps() ? clamp(sums, epilogue.low, epilogue.high) : sums;
}

Epilogue FusedProduct::epilogue(const Values& inputs) const {
  return {inputs[2], inputs[3], inputs[4], low, high};
}
std::string FusedProduct::describe() const {
  return fmt::format("fused_product {} low={} high={}", to_string(shape), low, high);
}
Values FusedProduct::apply(const Values& inputs) const {
  return {fused_product(inputs[0], inputs[1], shape, epilogue(inputs))};
}
void FusedProduct::lower(Lowering& lowering, Node& node) const {
  lower_sum(lowering,
            {node.inputs[0], node.inputs[1], kernels::Reduction::sum, epilogue(node.inputs)},
            node.output());
}

bool is_product(const Node& node) {
  return node.as<Product>() != nullptr || node.as<FusedProduct>() != nullptr;
}

Epilogue epilogue_of(const Node& product, const Values& inputs) {
  const auto* fused = product.as<FusedProduct>();
  return fused != nullptr ? fused->epilogue(inputs) : Epilogue();
}

}  // namespace runnel::ops
