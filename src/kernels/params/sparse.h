// How sparse weights are packed.
//
// As in a dense product, each lane of a vector of sums is one output. An entry gives one such
// vector its next term: a weight for each lane, which may be zero, and where the lanes' inputs are.
// A step holds an entry for each of four vectors, so that four sums are in flight. A run is a list
// of steps, and a chunk is the runs of up to 16 neighbouring vectors, grouped by their length.
//
// In the forms that lie along rows, all the lanes of an entry belong to one output, and are added
// up at the end of the run. A run then has four outputs where the others have four vectors.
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
  /// Each four lanes share a column, and take the next three in the steps that follow. This suits
  /// small blocks.
  quads,
  /// Along a row, with each four lanes in adjacent columns. This suits blocks of one output.
  strips,
  /// Along a row, with all the lanes in adjacent columns. This suits longer such blocks.
  spans,
};
constexpr int sparse_form_count = static_cast<int>(SparseForm::spans) + 1;

constexpr int run_vectors = 4;
constexpr int max_chunk_vectors = 16;

/// Where each array starts, in 4-byte words from here. The index of each chunk's first run follows,
/// and then the number of runs.
struct SparseHeader {
  uint32_t runs;
  /// Each is a uint16, from the run's first column. See `step_columns`.
  uint32_t columns;
  /// In the window form, a byte for each lane, from the entry's column.
  uint32_t picks;
  uint32_t weights;
};

struct SparseRun {
  uint32_t first_step;
  uint32_t steps;
  uint32_t first_column;
  /// Among the chunk's, which are in the order [unit vector][gate], and along rows [lane].
  uint8_t vectors[run_vectors];
};

namespace {

/// The unit vectors of a chunk, whose gates make whole runs.
constexpr int chunk_units(int gates) { return gates == 3 ? 4 : max_chunk_vectors / gates; }

constexpr bool is_along_rows(SparseForm form) { return form >= SparseForm::strips; }

/// The steps that one read of the inputs serves. Only the first has columns.
constexpr int steps_per_read(SparseForm form) { return form == SparseForm::quads ? 4 : 1; }

/// The columns that such a step holds for each of its vectors.
constexpr int step_columns(SparseForm form, int lanes) {
  if (form == SparseForm::quads || form == SparseForm::strips) return lanes / 4;
  return form == SparseForm::scattered ? lanes : 1;
}

/// `inputs` is f32, i32 or i8.
constexpr bool has_form(const Geometry& geometry, SparseForm form, Type inputs) {
  const bool loads_words = inputs != Type::i8 || geometry.byte_group == 4;
  switch (form) {
    case SparseForm::window: return loads_words && geometry.lanes >= 8;
    case SparseForm::scattered: return loads_words && geometry.lanes > 1;
    case SparseForm::quads: return inputs != Type::i8 && geometry.lanes >= 8;
    case SparseForm::strips: return inputs == Type::f32 && geometry.lanes >= 8;
    case SparseForm::spans: return inputs == Type::f32 && geometry.dot_bytes == 0;
    default: return true;
  }
}

/// The most rows of inputs that pass through a run together. Scattered loads gain nothing from it.
constexpr int sparse_tile_rows(const Geometry& geometry, SparseForm form) {
  if (form == SparseForm::scattered) return 1;
  // Quads keep four vectors of weights in registers too.
  const int most = geometry.tile_rows[run_vectors] - (form == SparseForm::quads ? 1 : 0);
  return most < 4 ? most : 4;
}

}  // namespace
}  // namespace runnel::kernels

#endif
