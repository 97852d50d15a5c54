// Elementwise functions and casts that floats cannot hold exactly.
#ifndef RUNNEL_KERNELS_WIDE_MAP_H
#define RUNNEL_KERNELS_WIDE_MAP_H

#include "number.h"
#include "params/map.h"
#include "params/wide.h"

namespace runnel::kernels {
namespace {

RUNNEL_INLINE double real_function(Function function, double a, double b) {
  switch (function) {
    case Function::floor: return __builtin_floor(a);
    case Function::ceil: return __builtin_ceil(a);
    case Function::round: return __builtin_rint(a);
    case Function::sqrt: return __builtin_sqrt(a);
    case Function::exp: return __builtin_exp(a);
    case Function::expm1: return __builtin_expm1(a);
    case Function::log: return __builtin_log(a);
    case Function::sigmoid: return 1 / (1 + __builtin_exp(-a));
    case Function::tanh: return __builtin_tanh(a);
    case Function::softplus:
      return (a < 0 ? 0 : a) + __builtin_log1p(__builtin_exp(-__builtin_fabs(a)));
    case Function::erf: return __builtin_erf(a);
    case Function::sin: return __builtin_sin(a);
    case Function::cos: return __builtin_cos(a);
    case Function::atan: return __builtin_atan(a);
    case Function::divide: return a / b;
    case Function::pow: return __builtin_pow(a, b);
    case Function::remainder: return __builtin_fmod(a, b);
    default: return a;
  }
}

template <class Wide>
RUNNEL_INLINE Wide integer_function(Function function, Wide a, Wide b) {
  // Dividing the least integer by -1 traps on x86.
  const bool by_minus_one = b < Wide{1} && b + 1 == 0;
  switch (function) {
    case Function::divide:
      return b == 0 ? 0 : by_minus_one ? static_cast<Wide>(-wrapping(a)) : a / b;
    case Function::remainder: return b == 0 || by_minus_one ? 0 : a % b;
    case Function::pow: {
      uint64_t power = 1;
      for (uint64_t base = a, rest = b; rest != 0; rest >>= 1, base *= base) {
        if ((rest & 1) != 0) power *= base;
      }
      // A negative power truncates to 0 unless the base is 1 or -1.
      const bool vanishes = b < Wide{1} && b != 0 && a != 1 && wrapping(a) + 1 != 0;
      return vanishes ? 0 : static_cast<Wide>(power);
    }
    default: return a;
  }
}

template <Function Which, class Wide>
RUNNEL_INLINE Wide wide_function(Wide a, Wide b, Wide c) {
  const auto negative = [](Wide x) { return x < Wide{1} && x != 0 && !(x > 0); };
  const auto negated = static_cast<Wide>(-wrapping(a));
  switch (Which) {
    case Function::negate: return negated;
    case Function::abs: return negative(a) ? negated : a;
    case Function::sign: return a > 0 ? 1 : negative(a) ? static_cast<Wide>(-1) : a;
    case Function::square: return combine_numbers(Reduction::product, a, a);
    case Function::add: return combine_numbers(Reduction::sum, a, b);
    case Function::subtract: return static_cast<Wide>(wrapping(a) - wrapping(b));
    case Function::multiply: return combine_numbers(Reduction::product, a, b);
    case Function::min: return combine_numbers(Reduction::min, a, b);
    case Function::max: return combine_numbers(Reduction::max, a, b);
    case Function::leaky: return negative(a) ? combine_numbers(Reduction::product, a, b) : a;
    case Function::equal: return a == b;
    case Function::less: return a < b;
    case Function::less_equal: return a <= b;
    case Function::select: return a != 0 ? b : c;
    default: break;
  }
  constexpr Function function = Which == Function::modulo ? Function::remainder : Which;
  Wide result;
  if constexpr (is_real<Wide>) {
    result = real_function(function, a, b);
  } else {
    result = integer_function(function, a, b);
  }
  const bool other_sign =
      Which == Function::modulo && result != 0 && negative(result) != negative(b);
  return other_sign ? result + b : result;
}

/// Decodes the types and the function once for each block.
template <class Isa, class Wide, class Params>
Outcome wide_map_row(const Params& p, Cursor<Byte, 4> at) {
  // A microcontroller has little stack.
  constexpr Index block = Isa::geometry.dot_bytes > 0 ? 16 : 64;
  Outcome outcome = Outcome::ok;
  Wide values[3][block] = {};
  for (Index first = 0; first < p.inner.size; first += block) {
    const Index count = lesser(block, p.inner.size - first);
    const Cursor<Byte, 4> here = at.moved(p.inner, first);
    for (int i = 1; i <= arity(p.function); ++i) {
      load_numbers(values[i - 1], p.types[i], here[i], p.inner.stride[i], count);
    }
    specialise<1, static_cast<int>(Function::select)>(
        p, [](const auto& q) { return q.function; },
        [&](auto function) RUNNEL_INLINE_LAMBDA {
          constexpr Function which{function.value};
          for (Index i = 0; i < count; ++i) {
            if constexpr (which != Function::wrap_index) {
              values[0][i] = wide_function<which>(values[0][i], values[1][i], values[2][i]);
            } else if constexpr (!is_real<Wide>) {
              auto index = static_cast<int64_t>(values[0][i]);
              if (!wrap_index(index, values[1][i])) outcome = Outcome::index_out_of_range;
              values[0][i] = index;
            }
          }
        });
    store_numbers(values[0], p.types[0], here[0], p.inner.stride[0], count);
  }
  return outcome;
}

template <class Isa, class Params>
Outcome wide_map(const Params& p, Operands operands) {
  Outcome outcome = Outcome::ok;
  for_each_point(p.outer, Cursor<Byte, 4>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
    if (outcome != Outcome::ok) return;
    outcome = with_wide_type(p.arithmetic, [&](auto wide) RUNNEL_INLINE_LAMBDA {
      return wide_map_row<Isa, decltype(wide)>(p, at);
    });
  });
  return outcome;
}

}  // namespace
}  // namespace runnel::kernels

#endif
