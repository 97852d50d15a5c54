// Arranges sparse weights as kernels/params/sparse.h describes.
#pragma once

#include <optional>
#include <vector>

#include "graph/sparse_tensor.h"
#include "kernels/params/sparse.h"

namespace runnel::ops {

using kernels::SparseForm;

/// The size of a matrix in one form.
struct PackedSize {
  int64_t runs = 0;
  int64_t steps = 0;
  /// Zero if the matrix cannot take that form.
  int64_t bytes = 0;
  /// As in the header.
  int64_t staged_columns = 0;
};

class SparseMatrix {
 public:
  /// `weights` is [gates * units, depth...]. `strides` are the input's along the axes of depth:
  /// each passes over all those after it. `in_floats` packs int8 weights for float inputs.
  SparseMatrix(const SparseTensor& weights, int gates, const Shape& strides,
               const kernels::Geometry& geometry, bool in_floats);

  /// 1 for int32 weights that all fit int8.
  int weight_bytes() const { return weight_bytes_; }
  /// Of the weights, the share that have another in the next column.
  double adjacent_share() const;
  PackedSize size_in(SparseForm form) const { return measure(form, 1); }
  /// From a sample of a large matrix.
  PackedSize rough_size_in(SparseForm form) const;
  /// As int32. `size` is what `size_in` gave.
  Tensor packed(SparseForm form, PackedSize size) const;

 private:
  static constexpr int max_lanes = kernels::avx512_geometry.lanes;

  /// A weight, or a group of int8 ones.
  struct Term {
    uint32_t column;
    uint32_t bits;
  };
  struct Entry {
    /// Where its window starts.
    uint32_t column;
    Term lanes[max_lanes];
  };
  /// The terms of a vector's lanes that are not yet in an entry.
  struct Cursor {
    uint32_t next[max_lanes];
    uint32_t end[max_lanes];
  };
  struct Run;

  int64_t chunk_count() const;
  Cursor cursor_of(int64_t chunk, int vector) const;
  uint32_t next_column(const Cursor& cursor, size_t lane) const;
  Term take_term(Cursor& cursor, size_t lane, uint32_t column, uint32_t end_column) const;
  void take_entries(SparseForm form, uint32_t end_column, Cursor& cursor,
                    std::vector<Entry>& entries) const;
  int read_width(SparseForm form) const;
  std::optional<uint32_t> read_start(uint32_t column, uint32_t width) const;
  void take_quads(uint32_t end_column, Cursor& cursor, std::vector<Entry>& entries) const;
  void take_row(SparseForm form, uint32_t end_column, Cursor& cursor, int lane,
                std::vector<Entry>& entries) const;
  int stored_bytes(SparseForm form) const;
  bool has_exact_sums() const;
  bool can_take(SparseForm form) const;
  uint32_t band_width(SparseForm form) const;
  template <class Visit>
  int64_t for_each_run(SparseForm form, int64_t chunk_stride, Visit visit) const;
  PackedSize measure(SparseForm form, int64_t chunk_stride) const;
  kernels::SparseHeader header_for(SparseForm form, PackedSize& size) const;

  kernels::Geometry geometry_;
  int gates_;
  int64_t units_;
  bool in_floats_;
  bool would_round_ = false;
  kernels::Type type_;
  int weight_bytes_;
  uint32_t column_count_;
  /// Row by row, in the order of their columns.
  std::vector<Term> terms_;
  std::vector<uint32_t> row_starts_;
  /// By column, whether it has a weight. Only the forms that read adjacent columns need it.
  std::vector<uint8_t> is_used_;
};

}  // namespace runnel::ops
