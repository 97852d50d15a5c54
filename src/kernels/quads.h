// Shuffles that stay within each four lanes, which are cheap on every core.
#ifndef RUNNEL_KERNELS_QUADS_H
#define RUNNEL_KERNELS_QUADS_H

#include "vector.h"

namespace runnel::kernels {
namespace {

/// In each four lanes, the same choice among those of a (0 to 3) and b (4 to 7).
template <int... Which, class Words, int... Lane>
RUNNEL_INLINE Words shuffle_quads(Words a, Words b, Sequence<Lane...> /*lanes*/) {
  constexpr int which[] = {Which...};
  return __builtin_shufflevector(
      a, b, (Lane / 4 * 4 + which[Lane % 4] % 4 + which[Lane % 4] / 4 * sizeof...(Lane))...);
}

/// In place, with a vector in each row. The loads do the part that would cross quads.
template <class Isa>
RUNNEL_OUT_OF_LINE void transpose_square(float* square, Index stride) {
  constexpr LaneNumbers<Isa> all;
  IntVector<Isa> columns[lanes<Isa>];
  RUNNEL_UNROLL
  for (int i = 0; i < lanes<Isa>; ++i) {
    columns[i] = Isa::load_quads([&](int quad) RUNNEL_INLINE_LAMBDA {
      return square + (4 * quad + i % 4) * stride + i / 4 * 4;
    });
  }
  RUNNEL_UNROLL
  for (int i = 0; i < lanes<Isa>; i += 4) {
    const auto* four = columns + i;
    const auto store_two = [&](int first, auto a, auto b) RUNNEL_INLINE_LAMBDA {
      write_aligned(square + first * stride, shuffle_quads<0, 1, 4, 5>(a, b, all));
      write_aligned(square + (first + 1) * stride, shuffle_quads<2, 3, 6, 7>(a, b, all));
    };
    store_two(i, shuffle_quads<0, 4, 1, 5>(four[0], four[1], all),
              shuffle_quads<0, 4, 1, 5>(four[2], four[3], all));
    store_two(i + 2, shuffle_quads<2, 6, 3, 7>(four[0], four[1], all),
              shuffle_quads<2, 6, 3, 7>(four[2], four[3], all));
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
