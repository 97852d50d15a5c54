#include "ops/core/linear_form.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "kernels/integer_map.h"

namespace runnel::ops {
namespace {

using kernels::IntegerMapParams;
using Kind = IntegerMapParams::Kind;

double real_factor(kernels::Rescale rescale) {
  return std::ldexp(rescale.multiplier, rescale.shifts / 256 - rescale.shifts % 256 - 31);
}

struct Case {
  int32_t a, b, output;
};

/// The constants, both included, with which these weights give each case its output.
std::pair<int64_t, int64_t> constants_that_fit(const IntegerMapParams& p,
                                               const IntegerMapParams::Linear& form,
                                               const std::vector<Case>& cases,
                                               std::pair<int64_t, int64_t> range) {
  const int64_t step = int64_t{1} << form.shift;
  for (const auto [a, b, output] : cases) {
    const int64_t least = output * step - (int64_t{a} * form.of_a + int64_t{b} * form.of_b);
    if (output > p.low) range.first = std::max(range.first, least);
    if (output < p.high) range.second = std::min(range.second, least + step - 1);
  }
  return range;
}

}  // namespace

std::optional<IntegerMapParams::Linear> linear_form(const IntegerMapParams& p, int64_t elements) {
  constexpr int64_t least_elements = 256;
  const bool has_b = p.kind == Kind::add || p.kind == Kind::subtract;
  if ((!has_b && p.kind != Kind::convert) || elements < least_elements ||
      std::ranges::count(p.types, kernels::Type::i8) < std::ssize(p.types)) {
    return {};
  }
  const double of_result = real_factor(p.rescales[0]);
  const double of_a = of_result * (has_b ? real_factor(p.rescales[1]) : 1);
  const double of_b =
      has_b ? of_result * real_factor(p.rescales[2]) * (p.kind == Kind::add ? 1 : -1) : 0;
  const double constant =
      p.zero_points[0] + 0.5 - of_a * p.zero_points[1] - of_b * p.zero_points[2];
  const double largest = 128 * (std::abs(of_a) + std::abs(of_b)) + std::abs(constant) + 1;
  const int shift = 30 - std::ilogb(largest);
  // Here the kernel's own roundings, each under 2^-19 of an input's step, stay far inside `margin`.
  constexpr int least_shift = 19;
  if (shift < least_shift) return {};

  const auto fixed = [&](double real) {
    return static_cast<int32_t>(std::lround(std::ldexp(real, shift)));
  };
  const IntegerMapParams::Linear nearest = {fixed(of_a), fixed(of_b), fixed(constant), shift};
  // No candidate differs from the real sum by half of this, so only the inputs that come this close
  // to a boundary can go wrong. The kernel says what those must give.
  constexpr int32_t margin = 2048, most_moved = 256;
  const auto exact = kernels::IntegerArithmetic<kernels::Scalar>::of(p);
  std::vector<Case> close;
  for (int32_t b = has_b ? INT8_MIN : 0; b <= (has_b ? INT8_MAX : 0); ++b) {
    for (int32_t a = INT8_MIN; a <= INT8_MAX; ++a) {
      const int32_t sum = a * nearest.of_a + b * nearest.of_b + nearest.constant;
      // A conversion's first rounding is coarse, so all its inputs are checked.
      if (!has_b || ((sum + margin) & ((1 << shift) - 1)) < 2 * margin)
        close.push_back({a, b, std::clamp(exact(p.kind, a, b), p.low, p.high)});
    }
  }
  const int64_t reach = has_b ? most_moved : int64_t{1} << (shift - 1);
  for (const int32_t move_a : {0, -1, 1}) {
    for (const int32_t move_b : {0, -1, 1}) {
      IntegerMapParams::Linear form = {nearest.of_a + move_a, has_b ? nearest.of_b + move_b : 0, 0,
                                       shift};
      const auto [least, most] =
          constants_that_fit(p, form, close, {nearest.constant - reach, nearest.constant + reach});
      form.constant = static_cast<int32_t>(least);
      if (least <= most) return form;
    }
  }
  return {};
}

}  // namespace runnel::ops
