// How sparse weights are packed.
//
// As in a dense product, each lane of a vector of sums is one output. An entry gives one such
// vector its next term: a weight for each lane, which may be zero, and where the lanes' inputs are.
// A step holds an entry for each of four vectors, so that four sums are in flight. A run is a list
// of steps, and a chunk is the runs of up to 16 neighbouring vectors, grouped by their length.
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
  /// The same, but each lane has a column of its own. This suits blocks of one output.
  strips,
};
constexpr int sparse_form_count = static_cast<int>(SparseForm::strips) + 1;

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
  /// Among the chunk's, which are in the order [unit vector][gate].
  uint8_t vectors[run_vectors];
};

namespace {

/// The unit vectors of a chunk, whose gates make whole runs.
constexpr int chunk_units(int gates) { return gates == 3 ? 4 : max_chunk_vectors / gates; }

/// The steps that one read of the inputs serves. Only the first has columns.
constexpr int steps_per_read(SparseForm form) { return form >= SparseForm::quads ? 4 : 1; }

constexpr bool has_column_per_lane(SparseForm form) {
  return form == SparseForm::scattered || form == SparseForm::strips;
}

/// The columns that such a step holds for each of its vectors.
constexpr int step_columns(SparseForm form, int lanes) {
  return has_column_per_lane(form) ? lanes : form == SparseForm::quads ? lanes / 4 : 1;
}

constexpr bool has_form(const Geometry& geometry, SparseForm form, bool of_bytes) {
  const bool loads_words = !of_bytes || geometry.byte_group == 4;
  if (steps_per_read(form) > 1) return !of_bytes && geometry.lanes >= 8;
  if (form == SparseForm::window) return loads_words && geometry.lanes >= 8;
  return form != SparseForm::scattered || (loads_words && geometry.lanes > 1);
}

/// The most rows of inputs that pass through a run together. Scattered loads gain nothing from it.
constexpr int sparse_tile_rows(const Geometry& geometry, SparseForm form) {
  if (has_column_per_lane(form)) return 1;
  // Quads keep four vectors of weights in registers too.
  const int most = geometry.tile_rows[run_vectors] - (form == SparseForm::quads ? 1 : 0);
  return most < 4 ? most : 4;
}

}  // namespace
}  // namespace runnel::kernels

#endif
