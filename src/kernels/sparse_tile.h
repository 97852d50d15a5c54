// Takes a tile of a sparse product through the inner loops for its form and number format.
#ifndef RUNNEL_KERNELS_SPARSE_TILE_H
#define RUNNEL_KERNELS_SPARSE_TILE_H

#include "narrow.h"
#include "sparse_runs.h"

namespace runnel::kernels {

/// Rows of adjacent inputs times sparse weights, for `units` unit vectors from `first_unit`.
template <class Input>
struct SparseProduct {
  const Input* inputs;
  Index row_stride;
  Index rows;
  const void* packed;
  SparseForm form;
  Index first_unit;
  Index units;
  /// For the staged inputs, if there are any.
  float* room;
};

namespace {

template <class Input>
constexpr Type input_type = sizeof(Input) == 1  ? Type::i8
                            : Input(1) / 2 == 0 ? Type::i32
                                                : Type::f32;

/// Whether such inputs are ever copied as floats.
template <class Isa, class Input>
constexpr bool may_stage = Isa::geometry.dot_bytes == 0 && input_type<Input> != Type::i32;

RUNNEL_INLINE Index staged_columns(const void* packed) {
  return static_cast<const SparseHeader*>(packed)->staged_columns;
}

/// Copies `staged_rows` rows to the room as floats, and transposes them for the batched form. There
/// is at least a vector of columns.
template <class Isa, class Input>
RUNNEL_INLINE void stage_inputs(const SparseProduct<Input> product, Index first_row) {
  const Index rows =
      lesser<Index>(product.rows - first_row, staged_rows(Isa::geometry, product.form));
  constexpr Index height = staged_rows(Isa::geometry, SparseForm::batched);
  const Index columns = staged_columns(product.packed);
  const Index width = staged_width(Isa::geometry, columns);
  for (Index done = 0; done < columns; done += lanes<Isa>) {
    const Index column = lesser(done, columns - lanes<Isa>);
    const auto floats = [&](Index row) RUNNEL_INLINE_LAMBDA {
      const Input* from = product.inputs + (first_row + row) * product.row_stride + column;
      if constexpr (sizeof(Input) == 1) {
        return convert<Vector<Isa>>(widen_bytes<Isa>(from) + Isa::geometry.byte_offset);
      } else {
        return load<Isa>(from);
      }
    };
    if (product.form != SparseForm::batched) {
      for (Index row = 0; row < rows; ++row)
        store<Isa>(product.room + row * width + column, floats(row));
      continue;
    }
    for (Index top = 0; top < rows; top += lanes<Isa>) {
      float* square = product.room + column * height + top;
      RUNNEL_UNROLL
      for (int i = 0; i < lanes<Isa>; ++i)
        store<Isa>(square + i * height, floats(lesser(top + i, rows - 1)));
      transpose_square<Isa>(square, height);
    }
  }
}

/// Each square of sums is transposed for the runs, and back again.
template <class Isa>
RUNNEL_INLINE void add_batched_runs(const SparseTile& tile, bool starts_from_zero) {
  constexpr int most = sparse_tile_rows(Isa::geometry, SparseForm::batched) / lanes<Isa>;
  constexpr Index row_size = max_chunk_vectors * lanes<Isa>;
  auto* const sums = static_cast<float*>(tile.sums);
  const auto groups = static_cast<int>(divide_up(tile.rows, lanes<Isa>));
  const auto transpose_sums = [&]() RUNNEL_INLINE_LAMBDA {
    for (Index row = 0; row < tile.rows; row += lanes<Isa>) {
      for (Index v = 0; v < tile.vectors; ++v)
        transpose_square<Isa>(sums + row * row_size + v * lanes<Isa>, row_size);
    }
  };
  for (Index at = tile.rows * row_size; at < row_size * lanes<Isa> * groups; at += lanes<Isa>)
    store<Isa>(sums + at, Vector<Isa>{});
  if (!starts_from_zero) transpose_sums();
  with_constant<1, most>(groups, [&](auto count) RUNNEL_INLINE_LAMBDA {
    add_runs<Isa, float, SparseForm::batched, count.value, float>(tile);
  });
  transpose_sums();
}

/// Adds the terms of one chunk to its sums. With `ByteWeight` they end as integers, and must start
/// from zero, which has the same bits in either format.
template <class Isa, class Weight, class Input>
RUNNEL_INLINE void add_tile(const SparseTile& tile, SparseForm form) {
  constexpr bool widens = __is_same(Weight, ByteWeight);
  with_constant<1, sparse_form_count - 1>(
      static_cast<int>(form), [&](auto which) RUNNEL_INLINE_LAMBDA {
        constexpr auto known = SparseForm{which.value};
        if constexpr (widens ? !has_form_in_floats(Isa::geometry, known)
                             : !has_form(Isa::geometry, known, input_type<Input>)) {
          return;
        } else if constexpr (known == SparseForm::batched) {
          add_batched_runs<Isa>(tile, widens);
        } else {
          with_constant<1, sparse_tile_rows(Isa::geometry, known)>(
              tile.rows, [&](auto count) RUNNEL_INLINE_LAMBDA {
                add_runs<Isa, Weight, SparseForm{decltype(which)::value}, count.value, Input>(tile);
              });
        }
      });
  if constexpr (widens) {
    for (Index row = 0; row < tile.rows; ++row) {
      auto* sums = static_cast<ChunkSums<Isa, int8_t>*>(tile.sums)[row];
      for (Index v = 0; v < tile.vectors; ++v)
        sums[v] = convert<IntVector<Isa>>(load<Isa>(sums + v));
    }
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
