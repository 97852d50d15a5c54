// How sparse weights are packed.
//
// As in a dense product, each lane of a vector of sums is one output. An entry gives one such
// vector its next term: a weight for each lane, which may be zero, and where the lanes' inputs are.
// A step holds an entry for each of four vectors, so that four sums are in flight. A run is a list
// of steps, and a chunk is the runs of up to 16 neighbouring vectors, grouped by their length.
//
// In the forms that lie along rows, all the lanes of an entry belong to one output, and are added
// up at the end of the run. A run then has four outputs where the others have four vectors. So it
// has in the batched form, whose entry is one weight.
#ifndef RUNNEL_KERNELS_PARAMS_SPARSE_H
#define RUNNEL_KERNELS_PARAMS_SPARSE_H

#include "base.h"
#include "geometry.h"

namespace runnel::kernels {

/// Where the lanes of an entry find their inputs. A column is an input, or a group of bytes.
enum class SparseForm {
  dense,
  /// All in one column. This suits weights that are pruned in blocks of outputs.
  shared,
  /// Each in its own, within two vectors' width, from which a permutation picks them.
  window,
  /// Each in its own, anywhere.
  scattered,
  /// Each four lanes share a column. This suits blocks of four outputs.
  posts,
  /// The same, and they take the next three in the steps that follow. This suits square blocks.
  quads,
  /// Along a row, with each four lanes in adjacent columns. This suits blocks of one output.
  strips,
  /// Along a row, with all the lanes in adjacent columns. This suits longer such blocks.
  spans,
  /// Each in its own row of inputs, which are transposed first. This suits any pattern.
  batched,
};
constexpr int sparse_form_count = static_cast<int>(SparseForm::batched) + 1;

constexpr int run_vectors = 4;
constexpr int max_chunk_vectors = 16;

/// Where each array starts, in 4-byte words from here. The index of each chunk's first run follows,
/// and then the number of runs.
struct SparseHeader {
  uint32_t runs;
  /// Each is a uint16, from the run's first column. See `step_columns`. The batched form's
  /// count floats of the transposed inputs.
  uint32_t columns;
  /// In the window form, a byte for each lane, from the entry's column.
  uint32_t picks;
  /// The batched form broadcasts them, so there they are floats for int8 too.
  uint32_t weights;
  /// How many columns are copied as floats before they are multiplied, or 0. Int8 weights are then
  /// packed in a form for floats, which the packer has seen to hold all their sums exactly.
  uint32_t staged_columns;
};

struct SparseRun {
  uint32_t first_step;
  uint32_t steps;
  uint32_t first_column;
  /// Among the chunk's, which are in the order [unit vector][gate], and along rows [lane]. In the
  /// batched form the order is [lane][vector], as in transposed squares.
  uint8_t vectors[run_vectors];
};

namespace {

/// The unit vectors of a chunk, whose gates make whole runs.
constexpr int chunk_units(int gates) { return gates == 3 ? 4 : max_chunk_vectors / gates; }

constexpr bool is_along_rows(SparseForm form) {
  return form == SparseForm::strips || form == SparseForm::spans;
}

constexpr int entry_lanes(SparseForm form, int lanes) {
  return form == SparseForm::batched ? 1 : lanes;
}

/// The steps that one read of the inputs serves. Only the first has columns.
constexpr int steps_per_read(SparseForm form) { return form == SparseForm::quads ? 4 : 1; }

/// The columns that such a step holds for each of its vectors.
constexpr int step_columns(SparseForm form, int lanes) {
  if (form == SparseForm::posts || form == SparseForm::quads || form == SparseForm::strips)
    return lanes / 4;
  return form == SparseForm::scattered ? lanes : 1;
}

/// `inputs` is f32, i32 or i8.
constexpr bool has_form(const Geometry& geometry, SparseForm form, Type inputs) {
  const bool loads_words = inputs != Type::i8 || geometry.byte_group == 4;
  switch (form) {
    case SparseForm::window: return loads_words && geometry.lanes >= 8;
    case SparseForm::scattered: return loads_words && geometry.lanes > 1;
    case SparseForm::quads: return inputs != Type::i8 && geometry.lanes >= 8;
    case SparseForm::posts:
    case SparseForm::strips: return inputs != Type::i32 && geometry.lanes >= 8;
    case SparseForm::spans:
    case SparseForm::batched: return inputs == Type::f32 && geometry.dot_bytes == 0;
    default: return true;
  }
}

/// For int8 weights that multiply staged floats. The other forms gain nothing by it.
constexpr bool has_form_in_floats(const Geometry& geometry, SparseForm form) {
  return geometry.dot_bytes == 0 && form != SparseForm::window && form != SparseForm::scattered &&
         has_form(geometry, form, Type::f32);
}

/// The most rows of inputs that pass through a run together. A form that is bound by
/// its loads of inputs gains little from it.
constexpr int sparse_tile_rows(const Geometry& geometry, SparseForm form) {
  if (form == SparseForm::scattered) return 1;
  if (form == SparseForm::posts) return 2;
  // Two vectors hide the multipliers' latency. Narrow ones fill a cache line if registers allow.
  if (form == SparseForm::batched)
    return geometry.lanes * (geometry.lanes == 4 && geometry.tile_rows[run_vectors] >= 4 ? 4 : 2);
  // Quads keep four vectors of weights in registers too.
  const int most = geometry.tile_rows[run_vectors] - (form == SparseForm::quads ? 1 : 0);
  return most < 4 ? most : 4;
}

/// The rows whose inputs are staged at once: whole tiles.
constexpr int staged_rows(const Geometry& geometry, SparseForm form) {
  return form == SparseForm::batched ? sparse_tile_rows(geometry, form) : 12;
}

/// Staged rows start at a whole vector.
constexpr Index staged_width(const Geometry& geometry, Index columns) {
  return (columns + geometry.lanes - 1) / geometry.lanes * geometry.lanes;
}

}  // namespace
}  // namespace runnel::kernels

#endif
