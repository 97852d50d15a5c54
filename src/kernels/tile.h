// The innermost loop of every matrix product, convolution and recurrent layer.
#ifndef RUNNEL_KERNELS_TILE_H
#define RUNNEL_KERNELS_TILE_H

#include "vector.h"

namespace runnel::kernels {
namespace {

/// How a tile multiplies by vectors of type T. One step of depth takes `group` of them.
template <class Isa, class T>
struct Multiplier;

template <class Isa>
struct Multiplier<Isa, float> {
  using Sum = Vector<Isa>;
  using Factor = Vector<Isa>;
  static constexpr int group = 1;

  RUNNEL_INLINE static Factor scalar(const float* from) { return splat<Isa>(*from); }
  RUNNEL_INLINE static Factor vector(const float* from) { return load<Isa>(from); }
  RUNNEL_INLINE static Sum add(Sum sum, Factor a, Factor b) { return Isa::fma(a, b, sum); }
};

/// Scalars: step k of row r is at first[r * row_stride + k * depth_stride].
template <class T>
struct ScalarRows {
  const T* first;
  Index row_stride;
  Index depth_stride;
};

/// Vectors: at each step of depth, groups of adjacent vectors.
template <class T>
struct VectorColumns {
  const T* first;
  Index depth_stride;
  Index group_stride;
  /// A tile that prefetches asks for the line this many bytes from each step's first vector.
  Index ahead = 0;
};

/// sums[r][v] += the sum over k of a(r, k) * b(k, v). Each sum takes its terms in order whatever
/// the tile's shape, so a row's result does not depend on the rows that it is computed with.
template <class Isa, class T, int Group, bool Prefetches = false, class Sum, int Rows, int Vectors,
          class A = T>
RUNNEL_INLINE void accumulate(Sum (&sums)[Rows][Vectors], ScalarRows<A> a, VectorColumns<T> b,
                              Index depth) {
  using Times = Multiplier<Isa, T>;
  constexpr int shorter = Rows < Vectors ? Rows : Vectors;
  constexpr int longer = Rows + Vectors - shorter;
  const T* column = b.first;
  const auto vector = [&](int v) RUNNEL_INLINE_LAMBDA {
    return Times::vector(column + v / Group * b.group_stride +
                         v % Group * lanes<Isa> * Times::group);
  };
  const A* row = a.first;
  const auto scalar = [&](int r)
                          RUNNEL_INLINE_LAMBDA { return Times::scalar(row + r * a.row_stride); };

  for (; depth > 0; --depth, row += a.depth_stride, column += b.depth_stride) {
    if constexpr (Prefetches) {
      // By way of an integer, since it may lie outside the weights.
      __builtin_prefetch(
          reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(column) + b.ahead), 0, 2);
    }
    // The shorter side stays in registers while the longer one passes through.
    typename Times::Factor held[shorter];
    RUNNEL_UNROLL
    for (int i = 0; i < shorter; ++i) held[i] = Rows < Vectors ? scalar(i) : vector(i);
    RUNNEL_UNROLL
    for (int j = 0; j < longer; ++j) {
      const auto passing = Rows < Vectors ? vector(j) : scalar(j);
      RUNNEL_UNROLL
      for (int i = 0; i < shorter; ++i) {
        if constexpr (Rows < Vectors) {
          sums[i][j] = Times::add(sums[i][j], held[i], passing);
        } else {
          sums[j][i] = Times::add(sums[j][i], passing, held[i]);
        }
      }
    }
  }
}

/// Calls body(row, vector) for each sum of a tile.
template <int Rows, int Vectors, class Body>
RUNNEL_INLINE void for_each_sum(Body body) {
  RUNNEL_UNROLL
  for (int r = 0; r < Rows; ++r) {
    RUNNEL_UNROLL
    for (int v = 0; v < Vectors; ++v) body(r, v);
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
