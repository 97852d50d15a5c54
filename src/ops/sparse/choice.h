// Decides whether a layer's weights run sparse, and in which form.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>

#include "graph/graph.h"
#include "ops/sparse/packing.h"

namespace runnel {
class WeightCache;
}

namespace runnel::ops {

/// One product with weights, as a kernel meets it.
struct SparseJob {
  /// [gates * units, depth...]
  Value weights;
  int gates = 1;
  /// The input's, along the axes of depth.
  Shape strides = {1};
  /// The rows of inputs that are multiplied in one pass over the weights.
  int64_t rows = 1;
  /// Elements that only the sparse kernel needs copied.
  int64_t copied = 0;
};

/// What the choice needs to know of the weights. The plans of a model share it.
struct SparseCensus {
  int64_t nonzeros = 0;
  int weight_bytes = 0;
  /// By form. Too many nonzeros leave them all empty.
  std::array<PackedSize, kernels::sparse_form_count> sizes;

  const PackedSize& size_in(SparseForm form) const { return sizes[std::to_underlying(form)]; }
};

/// A quick test that nearly all dense weights fail. Only those that pass make a job.
bool is_sparse_candidate(Value weights);

/// Whether so few weights are not zero that a sparse kernel beats a dense one with narrow weights.
class MostlyZero {
 public:
  bool operator()(Value weights);

 private:
  /// By value, since an unrolled loop asks about the same weights at every step.
  std::unordered_map<int, bool> answers_;
};

class SparseChoice {
 public:
  /// `cache` may be null.
  SparseChoice(SparseJob job, const kernels::Geometry& geometry, WeightCache* cache);

  /// Dense unless another is estimated to be clearly faster, or RUNNEL_SPARSE names one.
  SparseForm form() const { return form_; }
  const SparseCensus& census() const { return *census_; }
  /// The weights in that form, computed only if no other plan holds them.
  Value packed() const;

 private:
  SparseJob job_;
  kernels::Geometry geometry_;
  std::string recipe_;
  std::shared_ptr<const SparseCensus> census_;
  /// Null if the census was known.
  std::shared_ptr<const SparseMatrix> matrix_;
  SparseForm form_ = SparseForm::dense;
};

}  // namespace runnel::ops
