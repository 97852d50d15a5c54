#include "compiler/integer/forms.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/reduce.h"
#include "ops/core/view.h"

namespace runnel::integer {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// What is known of weights from how they are computed.
struct Traced {
  /// They broadcast to the weights' shape, with 0 for padding.
  Value scales;
  /// Null unless the weights are exactly these bytes times the scales.
  Value bytes;
};

bool is_zero_point_of_0(Value subtracted, Value weights) {
  return subtracted.size() < weights.size() ? nonzero_indices(evaluate(subtracted)).empty()
                                            : uniform_number(subtracted) == 0.0;
}

std::optional<Traced> trace(Value weights, int depth = 0) {
  const auto filled_with = [&](double number, DataType type) {
    return filled(weights.graph(), type, weights.shape(), number);
  };
  if (const auto* op = weights.made_by<Dequantise>()) {
    const bool is_plain =
        op->quantisation.type == DataType::int8 && op->quantisation.zero_point == 0;
    return Traced{filled_with(op->quantisation.scale, DataType::float32),
                  is_plain ? weights.input() : Value()};
  }
  if (weights.made_by<Broadcast>() != nullptr && uniform_number(weights) == 0.0) {
    return Traced{weights, filled_with(0, DataType::int8)};
  }
  if (!weights.node().op || depth > max_depth) return {};
  const bool multiplies = is_map(weights, Function::multiply);
  for (size_t i = 0; i < (multiplies ? 2 : is_map(weights, Function::subtract) ? 1 : 0); ++i) {
    std::optional<Traced> traced = trace(weights.input(i), depth + 2);
    if (!traced) continue;
    const Value other = weights.input(1 - i);
    if (multiplies) traced->scales = traced->scales * other;
    if (weights.input(i).shape() != weights.shape() ||
        (!multiplies && !is_zero_point_of_0(other, weights)))
      traced->bytes = {};
    return traced;
  }
  const auto parts = look_through(weights, depth, [](Value part, int next) {
    std::optional<Traced> traced = trace(part, next);
    if (traced) traced->scales = broadcast(traced->scales, part.shape());
    return traced;
  });
  if (parts.empty()) return {};
  const bool are_bytes = !std::ranges::contains(parts, Value(), &Traced::bytes);
  return Traced{reapplied(weights, parts, &Traced::scales),
                are_bytes ? reapplied(weights, parts, &Traced::bytes) : Value()};
}

double largest(Value constant) {
  return evaluate_numbers(reduce(Reduction::max, constant, axis_range(0, constant.rank())))[0];
}

}  // namespace

int deeper(Value x, int depth) {
  const size_t branches = std::ranges::count_if(
      x.node().inputs, [](Value input) { return input.made_by<Broadcast>() == nullptr; });
  return depth + (branches <= 1 ? 1 : 2 + static_cast<int>(std::bit_width(branches)));
}

bool is_view(Value value) { return as_view(value.node()) != nullptr; }

bool can_look_through(Value x, int depth) {
  return depth <= max_depth && (is_view(x) || x.made_by<Concat>() != nullptr);
}

Value reapplied(Value value, Value input) { return value.node().op->apply({input})[0]; }

std::optional<Integers> integers_behind(Value x, bool saturates, int depth) {
  if (const auto* op = x.made_by<Dequantise>()) return Integers{x.input(), op->quantisation};
  if (!can_look_through(x, depth)) return {};
  Values parts = x.node().inputs;
  std::optional<Quantisation> form;
  for (Value& part : parts) {
    const std::optional<Integers> integers = integers_behind(part, saturates, deeper(x, depth));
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
  return Integers{reapplied(x, parts), *form};
}

std::optional<Bytes> as_bytes(Value whole_numbers, int depth_rank) {
  const Value whole = cast(whole_numbers, DataType::float32);
  const int rank = whole.rank() - depth_rank;
  const Axes depth = axis_range(rank, whole.rank());
  const Value highs = reduce(Reduction::max, whole, depth);
  const Value lows = -reduce(Reduction::max, -whole, depth);
  const double high = largest(highs), low = -largest(-lows);
  if (low >= INT8_MIN && high <= INT8_MAX) return Bytes{cast(whole, DataType::int8)};
  if (!(std::max(high, -low) <= UINT8_MAX && largest(highs - lows) <= UINT8_MAX)) return {};
  const Value offsets =
      (high - low <= UINT8_MAX ? with_rank(scalar_like(whole, low), whole.rank()) : lows) -
      INT8_MIN;
  return Bytes{cast(whole - offsets, DataType::int8),
               cast(first_axes(offsets, rank), DataType::int32)};
}

std::optional<IntegerWeights> integer_weights(Value weights, int depth_rank) {
  const int rank = weights.rank() - depth_rank;
  const Axes depth = axis_range(rank, weights.rank());
  if (!weights.is_constant() || count_over(weights.shape(), depth) > max_terms) return {};
  const std::optional<Traced> traced = trace(weights);
  if (!traced) return {};
  const Value each =
      traced->scales.made_by<Broadcast>() != nullptr ? traced->scales.input() : traced->scales;
  if (traced->bytes && count_over(each.shape(), depth) == 1 &&
      std::ranges::all_of(evaluate_numbers(each),
                          [](double scale) { return scale > 0 && std::isfinite(scale); })) {
    return IntegerWeights{{traced->bytes}, first_axes(each, rank)};
  }

  const Value widest = reduce(Reduction::max, map(Function::abs, each), depth);
  const Value scales = select(map(Function::equal, widest, 0.0), scalar_like(widest, 1), widest);
  // The weights must be whole steps of their channel's scale.
  const Value steps = weights / scales;
  const Value whole = map(Function::round, steps);
  constexpr double rounding_error = 1e-3;
  if (!(largest(map(Function::abs, steps - whole)) < rounding_error)) return {};
  const std::optional<Bytes> bytes = as_bytes(whole, depth_rank);
  if (!bytes) return {};
  return IntegerWeights{*bytes, first_axes(scales, rank)};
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
  std::vector<int32_t> rounded;
  for (const double real : evaluate_numbers(reals)) {
    if (!(std::abs(real) <= limit)) return {};
    rounded.push_back(static_cast<int32_t>(std::nearbyint(real)));
  }
  return reals.graph().add_constant(Tensor::of(reals.shape(), rounded));
}

}  // namespace runnel::integer
