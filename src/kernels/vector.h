// Operations on a vector of any instruction set. With one lane, a vector is a plain float.
#ifndef RUNNEL_KERNELS_VECTOR_H
#define RUNNEL_KERNELS_VECTOR_H

#include "support.h"

namespace runnel::kernels {
namespace {

template <class Isa>
using Vector = typename Isa::Float;
template <class Isa>
using IntVector = typename Isa::Int;
template <class Isa>
constexpr int lanes = Isa::geometry.lanes;
template <class Isa>
using LaneNumbers = typename Counting<lanes<Isa>>::Type;

constexpr float infinity = __builtin_inff();

template <class Isa, int... Lane>
RUNNEL_INLINE Vector<Isa> splat(float x, Sequence<Lane...> /*lanes*/) {
  return Vector<Isa>{(static_cast<void>(Lane), x)...};
}
template <class Isa>
RUNNEL_INLINE Vector<Isa> splat(float x) {
  return splat<Isa>(x, LaneNumbers<Isa>{});
}

template <class Isa>
RUNNEL_INLINE Vector<Isa> load(const void* from) {
  // Unlike memcpy, this cannot make the compiler assume that any other object has been changed.
  typedef Vector<Isa> Unaligned RUNNEL_WORD_ALIGNED;
  return *static_cast<const Unaligned*>(from);
}
template <class Isa>
RUNNEL_INLINE void store(void* to, Vector<Isa> x) {
  typedef Vector<Isa> Unaligned RUNNEL_WORD_ALIGNED;
  *static_cast<Unaligned*>(to) = x;
}

/// Numeric conversion of each lane.
template <class To, class From>
RUNNEL_INLINE To convert(From x) {
  if constexpr (sizeof(To) <= 4 && sizeof(From) <= 4) {
    return static_cast<To>(x);
  } else {
    return __builtin_convertvector(x, To);
  }
}

template <class Isa, int... Lane>
RUNNEL_INLINE IntVector<Isa> lane_numbers(Sequence<Lane...> /*lanes*/) {
  return IntVector<Isa>{Lane...};
}
/// The first `count` lanes of x, and `rest` in the others.
template <class Isa, class Lanes>
RUNNEL_INLINE Lanes keep_first(Lanes x, Index count, Lanes rest) {
#if defined(__ARM_FEATURE_MVE) && !defined(__clang__)
  // GCC 12 encodes Helium's constant masks wrongly, so it must not know this one.
  __asm__("" : "+r"(count));
#endif
  return lane_numbers<Isa>(LaneNumbers<Isa>{}) < static_cast<int32_t>(count) ? x : rest;
}

template <class Isa, class Lanes>
RUNNEL_INLINE auto first_lane(Lanes x) {
  if constexpr (lanes<Isa> == 1) {
    return x;
  } else {
    return x[0];
  }
}

template <class Isa>
RUNNEL_INLINE Vector<Isa> abs(Vector<Isa> x) {
  return reinterpret<Vector<Isa>>(reinterpret<IntVector<Isa>>(x) & INT32_MAX);
}
/// x, with its sign flipped where `sign` has its top bit set.
template <class Isa>
RUNNEL_INLINE Vector<Isa> flip_sign(Vector<Isa> x, IntVector<Isa> sign) {
  return reinterpret<Vector<Isa>>(reinterpret<IntVector<Isa>>(x) ^ (sign & INT32_MIN));
}
/// Keeps NaN.
template <class Isa>
RUNNEL_INLINE Vector<Isa> clamp(Vector<Isa> x, float low, float high) {
  return Isa::min(splat<Isa>(high), Isa::max(splat<Isa>(low), x));
}
template <class Isa>
RUNNEL_INLINE Vector<Isa> leaky(Vector<Isa> x, Vector<Isa> slope) {
  return x < 0.0f ? x * slope : x;
}

constexpr float identity_of(Reduction reduction) {
  switch (reduction) {
    case Reduction::max: return -infinity;
    case Reduction::min: return infinity;
    case Reduction::product: return 1;
    default: return 0;
  }
}

/// NaN if either is.
template <class Isa, Reduction Kind>
RUNNEL_INLINE Vector<Isa> combine(Vector<Isa> a, Vector<Isa> b) {
  if constexpr (Kind == Reduction::sum) return a + b;
  if constexpr (Kind == Reduction::product) return a * b;
  if constexpr (Kind == Reduction::max) return is_number(a) ? Isa::max(a, b) : a;
  if constexpr (Kind == Reduction::min) return is_number(a) ? Isa::min(a, b) : a;
}

template <int Distance, class Float, int... Lane>
RUNNEL_INLINE Float swap_lanes(Float x, Sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(x, x, (Lane ^ Distance)...);
}
/// Every lane of the result joins all the lanes of x.
template <class Isa, int Distance = lanes<Isa> / 2, class Lanes, class Join>
RUNNEL_INLINE Lanes join_lanes(Lanes x, [[maybe_unused]] Join join) {
  if constexpr (Distance == 0) {
    return x;
  } else {
    return join_lanes<Isa, Distance / 2>(join(x, swap_lanes<Distance>(x, LaneNumbers<Isa>{})),
                                         join);
  }
}
template <class Isa, Reduction Kind>
RUNNEL_INLINE Vector<Isa> combine_lanes(Vector<Isa> x) {
  return join_lanes<Isa>(x, [](Vector<Isa> a, Vector<Isa> b)
                                RUNNEL_INLINE_LAMBDA { return combine<Isa, Kind>(a, b); });
}

/// Joins term(i) for the vectors from `first` to `end`, into every lane.
template <class Isa, class Lanes, class Term, class Join>
RUNNEL_INLINE Lanes join_terms(Index first, Index end, Lanes identity, Term term, Join join) {
  Lanes total = identity;
  Index i = first;
  for (; i + lanes<Isa> <= end; i += lanes<Isa>) total = join(total, term(i));
  if (lanes<Isa> > 1 && i < end) total = keep_first<Isa>(join(total, term(i)), end - i, total);
  return join_lanes<Isa>(total, join);
}

/// Copies `count` adjacent floats, or any other 4-byte elements.
template <class Isa>
RUNNEL_INLINE void copy_floats(float* to, const float* from, Index count) {
  Index i = 0;
  for (; i + lanes<Isa> <= count; i += lanes<Isa>) store<Isa>(to + i, load<Isa>(from + i));
  if (lanes<Isa> > 1 && i < count) {
    Isa::store_first(to + i, load<Isa>(from + i), static_cast<int>(count - i));
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
