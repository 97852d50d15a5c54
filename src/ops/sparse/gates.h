// The weight matrices of recurrent layers, where they run sparse.
#pragma once

#include <array>
#include <optional>

#include "ops/sparse/choice.h"

namespace runnel::ops {

/// Some of the gates of a matrix that is [gates * units, depth].
struct GateMatrix {
  /// Null if the layer has no such matrix.
  Value weights;
  int64_t units = 0;
  int first_gate = 0;
  int gates = 0;
  /// Of the inputs that are multiplied in one pass.
  int64_t batch = 0;
  int64_t steps = 1;
};

/// In the order of the kernel's operands.
using GateMatrices = std::array<GateMatrix, 3>;

/// Empty for each matrix that stays dense.
std::array<std::optional<SparseChoice>, 3> choose_sparse_gates(Lowering& lowering,
                                                               const GateMatrices& matrices,
                                                               DataType input_type, bool is_ragged);

}  // namespace runnel::ops
