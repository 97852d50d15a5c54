// Elementary functions of a vector. All keep NaN and the limits at infinity.
//
// Coefficients are minimax fits of the relative error on the stated interval. The error bounds
// include rounding, and tests/kernels/functions_test.cpp holds every instruction set to them.
#ifndef RUNNEL_KERNELS_FUNCTIONS_H
#define RUNNEL_KERNELS_FUNCTIONS_H

#include "vector.h"

namespace runnel::kernels {
namespace {

/// Horner's rule; coefficients from the constant term up.
template <class Isa, class... Rest>
RUNNEL_INLINE Vector<Isa> polynomial(Vector<Isa> x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat<Isa>(first);
  } else {
    return Isa::fma(polynomial<Isa>(x, rest...), x, splat<Isa>(first));
  }
}

/// Adding this rounds |x| < 2^22 to an integer, and leaves that integer in the sum's low bits.
constexpr float integer_shifter = 0x1.8p23f;

template <class Isa>
RUNNEL_INLINE Vector<Isa> round(Vector<Isa> x) {
  const Vector<Isa> size = abs<Isa>(x);
  const Vector<Isa> rounded = size < 0x1p23f ? (size + 0x1p23f) - 0x1p23f : size;
  return flip_sign<Isa>(rounded, reinterpret<IntVector<Isa>>(x));
}

template <class Isa>
RUNNEL_INLINE Vector<Isa> floor(Vector<Isa> x) {
  const Vector<Isa> rounded = round<Isa>(x);
  return rounded > x ? rounded - 1.0f : rounded;
}

/// e^r - 1 for |r| <= ln(2) / 2.
template <class Isa>
RUNNEL_INLINE Vector<Isa> expm1_near_zero(Vector<Isa> r) {
  const Vector<Isa> tail =
      polynomial<Isa>(r, 0.499999982f, 0.166665436f, 0.0416671998f, 0.008366519f, 0.00138825217f);
  return Isa::fma(tail, r * r, r);
}

/// ln(2) in two parts; the first times any exponent is exact.
constexpr float ln2_high = 0.693359375f;
constexpr float ln2_low = -2.12194440e-4f;

/// Relative error under 2e-7. e^x = 2^n e^r, with 2^n applied in halves so that it can overflow.
template <class Isa>
RUNNEL_INLINE Vector<Isa> exp(Vector<Isa> x) {
  x = clamp<Isa>(x, -104, 89);
  const Vector<Isa> shifted = Isa::fma(x, splat<Isa>(1.44269504f), splat<Isa>(integer_shifter));
  const Vector<Isa> n = shifted - integer_shifter;
  const Vector<Isa> r = Isa::fma(n, splat<Isa>(-ln2_low), Isa::fma(n, splat<Isa>(-ln2_high), x));
  // Two biased exponents; the mask keeps the arithmetic defined when x is NaN.
  const IntVector<Isa> both = ((reinterpret<IntVector<Isa>>(shifted) & 0x1ff) + 254) & 0x1ff;
  const auto half = reinterpret<Vector<Isa>>((both >> 1) << 23);
  const auto other_half = reinterpret<Vector<Isa>>((both - (both >> 1)) << 23);
  return Isa::fma(expm1_near_zero<Isa>(r), half, half) * other_half;
}

/// Relative error under 5e-7.
template <class Isa>
RUNNEL_INLINE Vector<Isa> expm1(Vector<Isa> x) {
  return abs<Isa>(x) < 0.3465f ? expm1_near_zero<Isa>(x) : exp<Isa>(x) - 1.0f;
}

/// Relative error under 3e-7. x = 2^n m with m near 1, and ln(m) = 2 atanh((m - 1) / (m + 1)).
template <class Isa>
RUNNEL_INLINE Vector<Isa> log(Vector<Isa> x) {
  constexpr int32_t root_half_bits = 0x3f3504f3;
  constexpr float smallest_normal = 0x1p-126f;
  const Vector<Isa> normal = abs<Isa>(x < smallest_normal ? x * 0x1p23f : x);
  const IntVector<Isa> offset = reinterpret<IntVector<Isa>>(normal) - root_half_bits;
  const auto m = reinterpret<Vector<Isa>>((offset & 0x7fffff) + root_half_bits);
  auto n = convert<Vector<Isa>>(offset >> 23);
  n = x < smallest_normal ? n - 23.0f : n;
  const Vector<Isa> s = (m - 1.0f) / (m + 1.0f);
  const Vector<Isa> ln_m =
      s * polynomial<Isa>(s * s, 2.0f, 0.666667765f, 0.39977527f, 0.298721531f);
  Vector<Isa> result = Isa::fma(n, splat<Isa>(ln2_high), Isa::fma(n, splat<Isa>(ln2_low), ln_m));
  result = x < infinity ? result : x;
  result = x == 0.0f ? splat<Isa>(-infinity) : result;
  return x < 0.0f ? splat<Isa>(__builtin_nanf("")) : result;
}

/// scale * tanh(scale * x), from a rational fit on [0, 9]. The fit passes 1 before 10, so the clamp
/// makes saturation exact: a gate that is fully open holds its state for ever.
template <class Isa>
RUNNEL_INLINE Vector<Isa> scaled_tanh(Vector<Isa> x, float scale) {
  const float s2 = scale * scale;
  const float s4 = s2 * s2;
  const Vector<Isa> z = Isa::min(splat<Isa>(100 / s2), x * x);
  const Vector<Isa> above =
      polynomial<Isa>(z, s2, 0.133810242f * s4, 0.00349558642f * s4 * s2, 2.06090558e-05f * s4 * s4,
                      1.3354628e-08f * s4 * s4 * s2);
  const Vector<Isa> below = polynomial<Isa>(z, 1.0f, 0.467143398f * s2, 0.0258769756f * s4,
                                            0.000328563209f * s4 * s2, 7.77654389e-07f * s4 * s4);
  return clamp<Isa>(x * above / below, -scale, scale);
}

/// Relative error under 5e-7.
template <class Isa>
RUNNEL_INLINE Vector<Isa> tanh(Vector<Isa> x) {
  return scaled_tanh<Isa>(x, 1);
}

/// Absolute error under 3e-7, which suits a gate, at half the latency of `sigmoid`.
template <class Isa>
RUNNEL_INLINE Vector<Isa> gate_sigmoid(Vector<Isa> x) {
  return scaled_tanh<Isa>(x, 0.5f) + 0.5f;
}

/// Relative error under 3e-7, so that its logarithm is right too.
template <class Isa>
RUNNEL_INLINE Vector<Isa> sigmoid(Vector<Isa> x) {
  return 1.0f / (1.0f + exp<Isa>(-x));
}

/// ln(1 + x) for finite x >= 0. The quotient undoes the rounding of the sum.
template <class Isa>
RUNNEL_INLINE Vector<Isa> log1p(Vector<Isa> x) {
  const Vector<Isa> sum = 1.0f + x;
  return sum == 1.0f ? x : log<Isa>(sum) * (x / (sum - 1.0f));
}

/// Relative error under 6e-7.
template <class Isa>
RUNNEL_INLINE Vector<Isa> softplus(Vector<Isa> x) {
  return Isa::max(splat<Isa>(0), x) + log1p<Isa>(exp<Isa>(-abs<Isa>(x)));
}

/// Relative error under 6e-7, from a fit of ln(erfc(x)) / x on [0, 4]. Near 1 it is right to the
/// last bit, which the 1 + erf of a GELU's negative tail needs.
template <class Isa>
RUNNEL_INLINE Vector<Isa> erf(Vector<Isa> x) {
  const Vector<Isa> z = Isa::min(splat<Isa>(4), abs<Isa>(x));
  const Vector<Isa> slope =
      polynomial<Isa>(z, -1.12837923f, -0.636611819f, -0.102864236f, 0.0195091795f,
                      -0.000523901253f, -0.000987895997f, 0.000277396059f, -2.54098177e-05f);
  return flip_sign<Isa>(abs<Isa>(expm1<Isa>(z * slope)), reinterpret<IntVector<Isa>>(x));
}

/// sin(x), or cos(x), with absolute error under 3e-7. Subtracts the nearest multiple of pi in four
/// parts whose products are exact; the C library reduces the rare arguments too large for that.
template <class Isa, bool Cosine>
RUNNEL_INLINE Vector<Isa> sine(Vector<Isa> x) {
  constexpr float largest_reduced = 12000;
  if (first_lane<Isa>(combine_lanes<Isa, Reduction::max>(abs<Isa>(x))) < largest_reduced) {
    const Vector<Isa> shifted = (x * 0.318309886f + (Cosine ? 0.5f : 0.0f)) + integer_shifter;
    const Vector<Isa> turns = (shifted - integer_shifter) - (Cosine ? 0.5f : 0.0f);
    Vector<Isa> r = Isa::fma(turns, splat<Isa>(-3.140625f), x);
    r = Isa::fma(turns, splat<Isa>(-9.67502594e-4f), r);
    r = Isa::fma(turns, splat<Isa>(-1.50990672e-7f), r);
    r = Isa::fma(turns, splat<Isa>(-5.12668814e-12f), r);
    const Vector<Isa> tail = polynomial<Isa>(r * r, -0.166666666f, 0.00833333099f, -0.000198408524f,
                                             2.75245577e-06f, -2.38740929e-08f);
    const IntVector<Isa> odd = -(reinterpret<IntVector<Isa>>(shifted) & 1);
    return clamp<Isa>(flip_sign<Isa>(Isa::fma(tail * r, r * r, r), odd), -1, 1);
  }
  float each[lanes<Isa>];
  store<Isa>(each, x);
  for (float& value : each) value = Cosine ? __builtin_cosf(value) : __builtin_sinf(value);
  return load<Isa>(each);
}

/// Relative error under 4e-7, from a rational fit on [0, 1].
template <class Isa>
RUNNEL_INLINE Vector<Isa> atan(Vector<Isa> x) {
  const Vector<Isa> size = abs<Isa>(x);
  const Vector<Isa> t = size > 1.0f ? 1.0f / size : size;
  const Vector<Isa> angle = t *
                            polynomial<Isa>(t * t, 1.0f, 1.12905488f, 0.286152346f, 0.008896005f) /
                            polynomial<Isa>(t * t, 1.0f, 1.46238809f, 0.573617748f, 0.0504582514f);
  return flip_sign<Isa>(size > 1.0f ? 1.57079633f - angle : angle, reinterpret<IntVector<Isa>>(x));
}

/// Relative error under 3e-7 * (1 + |y ln(x)|), with C's special cases.
template <class Isa>
RUNNEL_INLINE Vector<Isa> pow(Vector<Isa> x, Vector<Isa> y) {
  const Vector<Isa> one = splat<Isa>(1);
  const Vector<Isa> base = abs<Isa>(x);
  const Vector<Isa> size = base == 1.0f ? one : exp<Isa>(y * log<Isa>(base));
  const Vector<Isa> signed_size = flip_sign<Isa>(size, reinterpret<IntVector<Isa>>(x));
  const Vector<Isa> whole_power = round<Isa>(y * 0.5f) == y * 0.5f ? size : signed_size;
  Vector<Isa> other_power = x < 0.0f ? splat<Isa>(__builtin_nanf("")) : size;
  other_power = x == -infinity ? size : other_power;
  return y == 0.0f ? one : round<Isa>(y) == y ? whole_power : other_power;
}

}  // namespace
}  // namespace runnel::kernels

#endif
