// The innermost loop of every matrix product, convolution and recurrent layer.
#ifndef RUNNEL_KERNELS_TILE_H
#define RUNNEL_KERNELS_TILE_H

#include "vector.h"

namespace runnel::kernels {
namespace {

/// Scalars: element k of row r is at first[r * row_stride + k * depth_stride].
struct ScalarRows {
  const float* first;
  Index row_stride;
  Index depth_stride;
};

/// Vectors: at each depth, groups of adjacent vectors.
struct VectorColumns {
  const float* first;
  Index depth_stride;
  Index group_stride;
};

/// sums[r][v] += the sum over k of a(r, k) * b(k, v). Each sum takes its terms in order whatever
/// the tile's shape, so a row's result does not depend on the rows that it is computed with.
template <class Isa, int Group, int Rows, int Vectors>
RUNNEL_INLINE void accumulate(Vector<Isa> (&sums)[Rows][Vectors], ScalarRows a, VectorColumns b,
                              Index depth) {
  constexpr int shorter = Rows < Vectors ? Rows : Vectors;
  constexpr int longer = Rows + Vectors - shorter;
  const float* column = b.first;
  const auto vector = [&](int v) RUNNEL_INLINE_LAMBDA {
    return load<Isa>(column + v / Group * b.group_stride + v % Group * lanes<Isa>);
  };
  const float* row = a.first;
  const auto scalar = [&](int r) RUNNEL_INLINE_LAMBDA { return splat<Isa>(row[r * a.row_stride]); };

  for (; depth > 0; --depth, row += a.depth_stride, column += b.depth_stride) {
    // The shorter side stays in registers while the longer one passes through.
    Vector<Isa> held[shorter];
    RUNNEL_UNROLL
    for (int i = 0; i < shorter; ++i) held[i] = Rows < Vectors ? scalar(i) : vector(i);
    RUNNEL_UNROLL
    for (int j = 0; j < longer; ++j) {
      const Vector<Isa> passing = Rows < Vectors ? vector(j) : scalar(j);
      RUNNEL_UNROLL
      for (int i = 0; i < shorter; ++i) {
        Vector<Isa>& sum = Rows < Vectors ? sums[i][j] : sums[j][i];
        sum = Isa::fma(held[i], passing, sum);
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
