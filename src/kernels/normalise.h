// Softmax and layer normalisation along rows.
#ifndef RUNNEL_KERNELS_NORMALISE_H
#define RUNNEL_KERNELS_NORMALISE_H

#include "functions.h"
#include "params/normalise.h"

namespace runnel::kernels {
namespace {

/// One row of adjacent floats.
template <class Isa>
struct Row {
  Index length;

  /// Joins term(i) over the row, into every lane.
  template <class Term, class Join>
  RUNNEL_INLINE Vector<Isa> reduce(float identity, Term term, Join join) const {
    return join_terms<Isa>(0, length, splat<Isa>(identity), term, join);
  }

  RUNNEL_INLINE int width_at(Index i) const {
    return static_cast<int>(lesser<Index>(lanes<Isa>, length - i));
  }

  template <class Transform>
  RUNNEL_INLINE void transform(float* to, const float* from, Transform apply) const {
    Index i = 0;
    for (; i + lanes<Isa> <= length; i += lanes<Isa>)
      store<Isa>(to + i, apply(load<Isa>(from + i)));
    if (lanes<Isa> > 1 && i < length)
      Isa::store_first(to + i, apply(load<Isa>(from + i)), width_at(i));
  }
};

/// A row in each of `width` lanes.
template <class Isa>
struct InterleavedRows {
  Index length;
  Index stride;
  int width;

  /// In Row's order, so that no result depends on the layout, or on how many streams step together.
  template <class Term, class Join>
  RUNNEL_INLINE Vector<Isa> reduce(float identity, Term term, Join join) const {
    Vector<Isa> parts[lanes<Isa>];
    Index i = 0;
    do {
      Vector<Isa>& part = parts[i & (lanes<Isa> - 1)];
      part = join(i < lanes<Isa> ? splat<Isa>(identity) : part, term(i * stride));
    } while (++i < length);
    for (Index count = lesser<Index>(lanes<Isa>, length); count > 1;) {
      const Index half = Index{1} << (31 - __builtin_clz(count - 1));
      for (i = half; i < count; ++i) parts[i - half] = join(parts[i - half], parts[i]);
      count = half;
    }
    return parts[0];
  }

  RUNNEL_INLINE int width_at(Index /*i*/) const { return width; }

  template <class Transform>
  RUNNEL_INLINE void transform(float* to, const float* from, Transform apply) const {
    for (Index i = 0; i < length * stride; i += stride)
      Isa::store_first(to + i, apply(load<Isa>(from + i)), width);
  }
};

template <class Rows, class Term>
RUNNEL_INLINE auto sum_over(Rows row, Term term) {
  return row.reduce(0, term, [](auto a, auto b) RUNNEL_INLINE_LAMBDA { return a + b; });
}

template <class Isa, class Rows>
RUNNEL_INLINE void softmax_row(Rows row, float* y, const float* x, bool logarithm) {
  // This may pass over a NaN, which then still spoils the sums.
  const Vector<Isa> peak = row.reduce(
      -infinity, [x](Index i) RUNNEL_INLINE_LAMBDA { return load<Isa>(x + i); },
      [](Vector<Isa> a, Vector<Isa> b) RUNNEL_INLINE_LAMBDA { return Isa::max(a, b); });
  if (logarithm) {
    // The total is 1 + excess, and rounding that would lose the logarithm of a near certainty.
    const Vector<Isa> peaks = sum_over(row, [&](Index i) RUNNEL_INLINE_LAMBDA {
      return load<Isa>(x + i) == peak ? splat<Isa>(1) : splat<Isa>(0);
    });
    const Vector<Isa> others = sum_over(row, [&](Index i) RUNNEL_INLINE_LAMBDA {
      const Vector<Isa> shifted = load<Isa>(x + i) - peak;
      return shifted == 0.0f ? shifted : exp<Isa>(shifted);
    });
    const Vector<Isa> offset = log1p<Isa>(others + (peaks - 1.0f));
    row.transform(y, x, [&](Vector<Isa> v) RUNNEL_INLINE_LAMBDA { return v - peak - offset; });
  } else {
    const Vector<Isa> total = sum_over(row, [&](Index i) RUNNEL_INLINE_LAMBDA {
      const Vector<Isa> power = exp<Isa>(load<Isa>(x + i) - peak);
      Isa::store_first(y + i, power, row.width_at(i));
      return power;
    });
    const Vector<Isa> scale = 1.0f / total;
    row.transform(y, y, [&](Vector<Isa> v) RUNNEL_INLINE_LAMBDA { return v * scale; });
  }
}

/// Two passes, since the mean of squares less the squared mean cancels badly.
template <class Isa, class Rows>
RUNNEL_INLINE void standardise_row(Rows row, float* y, const float* x, bool centre, float epsilon) {
  const auto count = static_cast<float>(row.length);
  Vector<Isa> mean = splat<Isa>(0);
  if (centre) {
    mean = sum_over(row, [&](Index i) RUNNEL_INLINE_LAMBDA { return load<Isa>(x + i); }) / count;
  }
  const Vector<Isa> squares = sum_over(row, [&](Index i) RUNNEL_INLINE_LAMBDA {
    const Vector<Isa> deviation = load<Isa>(x + i) - mean;
    return deviation * deviation;
  });
  const Vector<Isa> scale = 1.0f / Isa::sqrt(squares / count + epsilon);
  row.transform(y, x, [&](Vector<Isa> v) RUNNEL_INLINE_LAMBDA { return (v - mean) * scale; });
}

template <class Isa, class Params, class Rows>
RUNNEL_INLINE void normalise_row(const Params& p, Rows row, float* y, const float* x) {
  if (p.kind == Normalisation::softmax || p.kind == Normalisation::log_softmax) {
    softmax_row<Isa>(row, y, x, p.kind == Normalisation::log_softmax);
  } else {
    standardise_row<Isa>(row, y, x, p.kind == Normalisation::standard_score, p.epsilon);
  }
}

template <class Isa, class Params>
Outcome normalise(const Params& p, Operands operands) {
  const Index length = p.length, interleaved = p.interleaved;
  for_each_point(p.rows, Cursor<float, 2>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
    float* y = at[NormaliseParams::output];
    const float* x = at[NormaliseParams::input];
    if (lanes<Isa> == 1 || interleaved == 1) return normalise_row<Isa>(p, Row<Isa>{length}, y, x);
    for (Index i = 0; i < interleaved; i += lanes<Isa>) {
      const auto width = static_cast<int>(lesser<Index>(lanes<Isa>, interleaved - i));
      normalise_row<Isa>(p, InterleavedRows<Isa>{length, interleaved, width}, y + i, x + i);
    }
  });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
