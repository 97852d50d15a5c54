// Covers a product with sparse weights, for dense and recurrent layers in any number format.
#ifndef RUNNEL_KERNELS_SPARSE_H
#define RUNNEL_KERNELS_SPARSE_H

#include "sparse_tile.h"
#include "stage.h"

namespace runnel::kernels {

// The engine's kernels share one copy of these loops, in engine/sparse_entry.cpp. In a bundle they
// are inlined where the form is a constant, so the other forms are dropped.
#ifdef RUNNEL_SET
namespace RUNNEL_BASE_SET {
template <class Input>
void stage_shared(const SparseProduct<Input>& product, Index first_row);
template <class Weight, class Input>
void add_shared(const SparseTile& tile, SparseForm form);
}  // namespace RUNNEL_BASE_SET
namespace RUNNEL_SET {
void add_shared_bytes(const SparseTile& tile, SparseForm form);
}  // namespace RUNNEL_SET
#endif

namespace {

template <class Isa, class Input>
RUNNEL_INLINE void stage_anywhere(const SparseProduct<Input>& product, Index first_row) {
#ifdef RUNNEL_SET
  RUNNEL_BASE_SET::stage_shared(product, first_row);
#else
  stage_inputs<Isa>(product, first_row);
#endif
}

template <class Isa, class Weight, class Input>
RUNNEL_INLINE void add_anywhere(const SparseTile& tile, SparseForm form) {
#ifdef RUNNEL_SET
  if constexpr (sizeof(Input) == 1) {
    RUNNEL_SET::add_shared_bytes(tile, form);
  } else {
    RUNNEL_BASE_SET::add_shared<Weight, Input>(tile, form);
  }
#else
  add_tile<Isa, Weight, Input>(tile, form);
#endif
}

/// Starts, adds to and finishes the sums of a tile from `row`, for the product's own units.
template <class Isa, class Weight, class Stage, class Input>
RUNNEL_INLINE void run_sparse_tile(const Stage& stage, const SparseProduct<Input>& product,
                                   SparseTile tile, Index row) {
  using Sum = typename Multiplier<Isa, Weight>::Sum;
  constexpr int gates = Stage::gates, width = chunk_units(gates);
  // Floats might not hold an integer sum's start exactly, so that is added last.
  constexpr bool may_widen = may_stage<Isa, Input> && sizeof(Input) == 1;
  constexpr SparseForm tallest = may_stage<Isa, Input> ? SparseForm::batched : SparseForm::shared;
  ChunkSums<Isa, Weight> sums[sparse_tile_rows(Isa::geometry, tallest)];
  const Index origin = tile.chunk * width;
  const Index first = product.first_unit > origin ? product.first_unit : origin;
  const Index end = lesser(product.first_unit + product.units, origin + width);
  const int rows = tile.rows;
  tile.sums = sums;
  tile.vectors = static_cast<int>(end - origin) * gates;

  const auto start_row = [&](int r) RUNNEL_INLINE_LAMBDA {
    for (Index unit = first; unit < end; ++unit) {
      RUNNEL_UNROLL
      for (int gate = 0; gate < gates; ++gate) {
        Sum& sum = sums[r][(unit - origin) * gates + gate];
        const Sum start = stage.start(row + r, unit, gate);
        sum = may_widen ? sum + start : start;
      }
    }
  };
  for (int r = 0; r < rows; ++r) {
    // The runs also cover vectors past the last one, and those of other threads.
    if (may_widen || end - first < width) {
      RUNNEL_UNROLL
      for (int v = 0; v < width * gates; ++v) sums[r][v] = Sum{};
    }
    if (!may_widen) start_row(r);
  }
  if (may_widen && staged_columns(product.packed) > 0) {
    if constexpr (may_widen) add_anywhere<Isa, ByteWeight, float>(tile, product.form);
  } else {
    add_anywhere<Isa, Weight, Input>(tile, product.form);
  }
  for (int r = 0; r < rows; ++r) {
    if (may_widen) start_row(r);
    finish_several<false>(stage, row + r, first, end - first, sums[r] + (first - origin) * gates);
  }
}

/// A chunk of weights stays in cache for all the rows, or for as many as are staged at once.
template <class Isa, class Weight, class Stage, class Input>
RUNNEL_INLINE void sparse_sweep(const Stage& stage, const SparseProduct<Input>& product) {
  constexpr int width = chunk_units(Stage::gates);
  const int height = sparse_tile_rows(Isa::geometry, product.form);
  const Index end_chunk = divide_up(product.first_unit + product.units, width);
  const Index staged = may_stage<Isa, Input> ? staged_columns(product.packed) : 0;
  const Index block = staged > 0 ? staged_rows(Isa::geometry, product.form) : product.rows;
  SparseTile tile = {};
  tile.row_stride = staged > 0 ? staged_width(Isa::geometry, staged) : product.row_stride;
  tile.packed = static_cast<const uint32_t*>(product.packed);

  for (Index top = 0; top < product.rows; top += block) {
    const Index bottom = lesser(product.rows, top + block);
    if constexpr (may_stage<Isa, Input>) {
      if (staged > 0) stage_anywhere<Isa>(product, top);
    }
    for (tile.chunk = product.first_unit / width; tile.chunk < end_chunk; ++tile.chunk) {
      for (Index row = top; row < bottom; row += height) {
        tile.rows = static_cast<int>(lesser<Index>(height, bottom - row));
        tile.inputs = product.inputs + row * product.row_stride;
        if (staged > 0) tile.inputs = product.room + (row - top) * tile.row_stride;
        run_sparse_tile<Isa, Weight>(stage, product, tile, row);
      }
    }
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
