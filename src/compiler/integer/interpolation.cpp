// Smooth resizing in integers. Between two axes, values are held in 16 bits.
#include "ops/core/interpolation.h"

#include <algorithm>
#include <cmath>

#include "compiler/integer/conversions.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::integer {
namespace {

/// The farthest that an integer can be from the zero point.
double reach_of(const Quantisation& form) {
  return std::max(form.most() - form.zero_point, form.zero_point - form.least());
}

/// The most that an output can exceed its largest input by, as a factor.
double gain_of(const ops::Interpolation& found) {
  double gain = 0, total = 0;
  for (int64_t i = 0; i < std::ssize(found.weights); ++i) {
    total = (i % found.taps == 0 ? 0 : total) + std::abs(found.weights[i]);
    gain = std::isnan(total) ? INFINITY : std::max(gain, total);
  }
  return gain;
}

/// With no request, it chooses the finest 16-bit form that holds every result.
std::optional<Integers> interpolated(Value x, std::optional<Request> request, int depth);

std::optional<Integers> source_integers(Value x, int depth) {
  if (auto integers = integers_behind(x); integers || depth > max_depth) return integers;
  if (!is_view(x)) return interpolated(x, {}, depth);
  std::optional<Integers> viewed = source_integers(x.input(), depth + 1);
  if (viewed) viewed->values = reapplied(x, viewed->values);
  return viewed;
}

std::optional<Integers> interpolated(Value x, std::optional<Request> request, int depth) {
  auto found = ops::find_interpolation(x);
  const auto source = found ? source_integers(found->source, depth + 1) : std::nullopt;
  if (!source) return {};
  const double reach = reach_of(source->form);
  const double largest = source->form.scale * reach * gain_of(*found);
  if (!request) request = Request{{DataType::int16, static_cast<float>(largest / INT16_MAX)}};
  const Quantisation& form = request->form;
  if (!form.is_supported()) return {};

  // Sums keep to 30 bits, and the weights' rounding must cost under a thousandth of the range.
  constexpr double sum_bits = 30, tolerance = 1e-3;
  const double shift = std::min(std::floor(sum_bits - std::log2(largest / form.scale)), sum_bits);
  const double error = static_cast<double>(found->taps) * reach / std::exp2(shift + 1);
  if (!(shift >= 1 && error < tolerance * (form.most() - form.least()))) return {};
  for (double& weight : found->weights)
    weight = std::round(weight * source->form.scale / form.scale * std::exp2(shift));
  found->source = source->values;
  x.graph().origin = x.node().origin;
  const Value result =
      ops::interpolate(*found, {{},
                                {kernel_type(source->form.type), kernel_type(form.type)},
                                {source->form.zero_point, form.zero_point},
                                static_cast<int>(shift),
                                request->low,
                                request->high});
  return Integers{ops::reshape(result, x.shape()), form};
}

}  // namespace

std::optional<Value> interpolation_in_integers(Value x, const Request& request) {
  const std::optional<Integers> result = interpolated(x, request, 0);
  if (!result) return {};
  return result->values;
}

}  // namespace runnel::integer
