// Softmax and layer normalisation along rows.
#ifndef RUNNEL_KERNELS_NORMALISE_H
#define RUNNEL_KERNELS_NORMALISE_H

#include "functions.h"
#include "params/normalise.h"

namespace runnel::kernels {
namespace {

template <class Isa>
struct Row {
  Index length;

  /// Of term(i) over the row, in every lane.
  template <class Term>
  RUNNEL_INLINE Vector<Isa> sum(Term term) const {
    return join_terms<Isa>(0, length, splat<Isa>(0), term,
                           [](Vector<Isa> a, Vector<Isa> b) RUNNEL_INLINE_LAMBDA { return a + b; });
  }

  /// It may pass over a NaN, which then still spoils every sum that it is in.
  RUNNEL_INLINE Vector<Isa> largest(const float* x) const {
    const auto greater = [](Vector<Isa> a, Vector<Isa> b)
                             RUNNEL_INLINE_LAMBDA { return Isa::max(a, b); };
    return join_terms<Isa>(
        0, length, splat<Isa>(-infinity),
        [x](Index i) RUNNEL_INLINE_LAMBDA { return load<Isa>(x + i); }, greater);
  }

  template <class Transform>
  RUNNEL_INLINE void transform(float* to, const float* from, Transform apply) const {
    Index i = 0;
    for (; i + lanes<Isa> <= length; i += lanes<Isa>)
      store<Isa>(to + i, apply(load<Isa>(from + i)));
    if (lanes<Isa> > 1 && i < length) {
      Isa::store_first(to + i, apply(load<Isa>(from + i)), static_cast<int>(length - i));
    }
  }
};

template <class Isa>
RUNNEL_INLINE void softmax_row(Row<Isa> row, float* y, const float* x, bool logarithm) {
  const Vector<Isa> peak = row.largest(x);
  if (logarithm) {
    // The total is 1 + excess, and rounding that would lose the logarithm of a near certainty.
    const Vector<Isa> peaks = row.sum([&](Index i) RUNNEL_INLINE_LAMBDA {
      return load<Isa>(x + i) == peak ? splat<Isa>(1) : splat<Isa>(0);
    });
    const Vector<Isa> others = row.sum([&](Index i) RUNNEL_INLINE_LAMBDA {
      const Vector<Isa> shifted = load<Isa>(x + i) - peak;
      return shifted == 0.0f ? shifted : exp<Isa>(shifted);
    });
    const Vector<Isa> offset = log1p<Isa>(others + (peaks - 1.0f));
    row.transform(y, x, [&](Vector<Isa> v) RUNNEL_INLINE_LAMBDA { return v - peak - offset; });
  } else {
    const Vector<Isa> total = row.sum([&](Index i) RUNNEL_INLINE_LAMBDA {
      const Vector<Isa> power = exp<Isa>(load<Isa>(x + i) - peak);
      Isa::store_first(y + i, power, static_cast<int>(lesser<Index>(lanes<Isa>, row.length - i)));
      return power;
    });
    const Vector<Isa> scale = 1.0f / total;
    row.transform(y, y, [&](Vector<Isa> v) RUNNEL_INLINE_LAMBDA { return v * scale; });
  }
}

/// Two passes, since the mean of squares less the squared mean cancels badly.
template <class Isa>
RUNNEL_INLINE void standardise_row(Row<Isa> row, float* y, const float* x, bool centre,
                                   float epsilon) {
  const auto count = static_cast<float>(row.length);
  Vector<Isa> mean = splat<Isa>(0);
  if (centre) {
    mean = row.sum([&](Index i) RUNNEL_INLINE_LAMBDA { return load<Isa>(x + i); }) / count;
  }
  const Vector<Isa> squares = row.sum([&](Index i) RUNNEL_INLINE_LAMBDA {
    const Vector<Isa> deviation = load<Isa>(x + i) - mean;
    return deviation * deviation;
  });
  const Vector<Isa> scale = 1.0f / Isa::sqrt(squares / count + epsilon);
  row.transform(y, x, [&](Vector<Isa> v) RUNNEL_INLINE_LAMBDA { return (v - mean) * scale; });
}

template <class Isa, class Params>
Outcome normalise(const Params& p, Operands operands) {
  const Row<Isa> row = {p.length};
  for_each_point(p.rows, Cursor<float, 2>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
    float* y = at[NormaliseParams::output];
    const float* x = at[NormaliseParams::input];
    if (p.kind == Normalisation::softmax || p.kind == Normalisation::log_softmax) {
      softmax_row(row, y, x, p.kind == Normalisation::log_softmax);
    } else {
      standardise_row(row, y, x, p.kind == Normalisation::standard_score, p.epsilon);
    }
  });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
