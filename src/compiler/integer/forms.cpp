#include "compiler/integer/forms.h"

#include <algorithm>
#include <cmath>

#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/reduce.h"
#include "ops/core/view.h"

namespace runnel::integer {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// So many products of two bytes cannot overflow 32 bits, and their weights sum exactly in a float.
constexpr int64_t max_terms = 1 << 15;

/// The scale of each weight, or 0 for padding.
std::optional<Value> scales_behind(Value weights, int depth = 0) {
  const auto filled_with = [&](double scale) {
    return filled(weights.graph(), DataType::float32, weights.shape(), scale);
  };
  if (const auto* op = weights.made_by<Dequantise>()) return filled_with(op->quantisation.scale);
  if (weights.made_by<Broadcast>() != nullptr && uniform_number(weights) == 0.0)
    return filled_with(0);
  if (!weights.node().op || depth > max_depth) return {};
  if (is_map(weights, Function::multiply)) {
    for (size_t i = 0; i < 2; ++i) {
      if (const auto scales = scales_behind(weights.input(i), depth + 1))
        return *scales * map(Function::abs, weights.input(1 - i));
    }
    return {};
  }
  if (is_map(weights, Function::subtract)) return scales_behind(weights.input(), depth + 1);
  if (!is_view(weights) && weights.made_by<Concat>() == nullptr) return {};
  Values parts;
  for (const Value part : weights.node().inputs) {
    const std::optional<Value> scales = scales_behind(part, depth + 1);
    if (!scales) return {};
    parts.push_back(broadcast(*scales, part.shape()));
  }
  return weights.node().op->apply(parts)[0];
}

double largest(Value constant) {
  return evaluate_numbers(reduce(Reduction::max, constant, axis_range(0, constant.rank())))[0];
}

}  // namespace

bool is_view(Value value) { return dynamic_cast<const ViewOp*>(value.node().op.get()) != nullptr; }

Value reapplied(Value value, Value input) { return value.node().op->apply({input})[0]; }

std::optional<Integers> integers_behind(Value x, bool saturates, int depth) {
  if (const auto* op = x.made_by<Dequantise>()) return Integers{x.input(), op->quantisation};
  if (depth > max_depth || (!is_view(x) && x.made_by<Concat>() == nullptr)) return {};
  Values parts = x.node().inputs;
  std::optional<Quantisation> form;
  for (Value& part : parts) {
    const std::optional<Integers> integers = integers_behind(part, saturates, depth + 1);
    if (integers && integers->form == form.value_or(integers->form)) {
      std::tie(part, form) = std::tie(integers->values, integers->form);
    } else if (!part.is_constant()) {
      return {};
    }
  }
  if (!form) return {};
  for (Value& part : parts) {
    if (part.type() == form->type) continue;
    const std::optional<double> number = uniform_number(part);
    if (!number || std::isnan(*number)) return {};
    const int32_t nearest = form->nearest(static_cast<float>(*number));
    const bool is_exact = static_cast<float>(nearest - form->zero_point) * form->scale == *number;
    if (!is_exact && !(saturates && std::isinf(*number))) return {};
    part = filled(x.graph(), form->type, part.shape(), nearest);
  }
  return Integers{x.node().op->apply(parts)[0], *form};
}

std::optional<IntegerWeights> integer_weights(Value weights, int depth_rank) {
  const int rank = weights.rank() - depth_rank;
  const Axes depth = axis_range(rank, weights.rank());
  if (!weights.is_constant() || element_count(permuted(weights.shape(), depth)) > max_terms)
    return {};
  const std::optional<Value> each = scales_behind(weights);
  if (!each) return {};
  const Value widest = reduce(Reduction::max, broadcast(*each, weights.shape()), depth);
  const Value scales = select(map(Function::equal, widest, 0.0), scalar_like(widest, 1), widest);
  // The weights must be whole steps of their channel's scale, and fit once their zero point is out.
  const Value steps = weights / scales;
  const Value whole = clamp(map(Function::round, steps), INT8_MIN, INT8_MAX);
  constexpr double rounding_error = 1e-3;
  if (!(largest(map(Function::abs, steps - whole)) < rounding_error)) return {};
  return IntegerWeights{cast(whole, DataType::int8),
                        reshape(scales, {scales.shape().begin(), scales.shape().begin() + rank})};
}

Request Request::within(float least, float most) const {
  return {form, std::clamp(form.nearest(least), low, high),
          std::clamp(form.nearest(most), low, high)};
}

kernels::Rescale rescale_by(double factor, int extra_bits) {
  int exponent = 0;
  auto multiplier = std::llround(std::frexp(factor, &exponent) * 0x1p31);
  if (multiplier > INT32_MAX) {
    multiplier /= 2;
    ++exponent;
  }
  const int left = std::min(std::max(exponent, extra_bits), 30);
  if (left - exponent > 31) return {};
  return {static_cast<int32_t>(multiplier), left * 256 + std::max(left - exponent, 0)};
}

Rescaling rescaling_by(Graph& graph, const Shape& shape, const std::vector<double>& factors,
                       const Request& request, int extra_bits) {
  std::vector<int32_t> multipliers, shifts;
  for (const double factor : factors) {
    const kernels::Rescale rescale = rescale_by(factor, extra_bits);
    multipliers.push_back(rescale.multiplier);
    shifts.push_back(rescale.shifts);
  }
  return {graph.add_constant(Tensor::of(shape, multipliers)),
          graph.add_constant(Tensor::of(shape, shifts)), request.form.zero_point, request.low,
          request.high};
}

std::optional<Value> rounded_to_int32(Value reals, double limit) {
  if (!(largest(map(Function::abs, reals)) <= limit)) return {};
  return cast(map(Function::round, reals), DataType::int32);
}

}  // namespace runnel::integer
