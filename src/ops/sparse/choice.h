// Decides whether a layer's weights run sparse, and in which form.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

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
  /// Of those, how many are sure to be evenly spaced, so that the kernel takes them together.
  int64_t rows_together = 1;
  /// What a ragged batch may dwindle to. No form is chosen that would then be slower.
  std::optional<int64_t> fewest_rows;
  /// Elements that only the sparse kernel needs copied.
  int64_t copied = 0;
};

struct Packing {
  SparseForm form = SparseForm::dense;
  /// Int8 weights and inputs as floats, which have more forms and skip each zero alone.
  bool in_floats = false;
};

/// What the choice needs to know of the weights. The plans of a model share it.
struct SparseCensus {
  int64_t nonzeros = 0;
  int weight_bytes = 0;
  struct Option {
    Packing packing;
    PackedSize rough_size;
    /// Measured once a plan favours it.
    std::optional<PackedSize> size;
  };
  /// The packings that are worth estimating.
  std::vector<Option> options;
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
  SparseForm form() const { return packing_.form; }
  /// How many times as fast as the dense kernel it is estimated to be. Infinite if it is forced.
  double gain() const { return gain_; }
  /// The floats that the kernel needs for staged inputs.
  int64_t room() const;
  const SparseCensus& census() const { return *census_; }
  /// The weights in that form, computed only if no other plan holds them.
  Value packed() const;

 private:
  const SparseTensor& nonzeros();
  const SparseMatrix& matrix(bool in_floats);
  SparseCensus take_census(std::optional<SparseForm> forced);

  SparseJob job_;
  kernels::Geometry geometry_;
  std::string recipe_;
  std::shared_ptr<SparseCensus> census_;
  /// These are null until they are needed. The second matrix is in floats.
  std::shared_ptr<const SparseTensor> nonzeros_;
  std::array<std::shared_ptr<const SparseMatrix>, 2> matrices_;
  Packing packing_;
  PackedSize size_;
  double gain_ = 1;
};

}  // namespace runnel::ops
