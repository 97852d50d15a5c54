#include "ops/sparse/gates.h"

#include <algorithm>

#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {

std::array<std::optional<SparseChoice>, 3> choose_sparse_gates(Lowering& lowering,
                                                               const GateMatrices& matrices,
                                                               DataType input_type,
                                                               bool is_ragged) {
  // A microcontroller's fast int8 kernel serves only a layer that is dense throughout.
  const bool needs_all = input_type == DataType::int8 && lowering.geometry().dot_bytes > 0;
  std::array<std::optional<SparseChoice>, 3> choices;
  for (size_t i = 0; i < matrices.size() && lowering.weight_cache() != nullptr; ++i) {
    const auto& [weights, units, first, count, batch, steps] = matrices[i];
    if (!weights) continue;
    if (weights.type() == input_type && is_sparse_candidate(weights)) {
      const SparseJob job = {.weights = slice(weights, 0, first * units, count * units),
                             .gates = count,
                             .rows = batch * steps,
                             .rows_together = std::max(batch, steps),
                             .fewest_rows = is_ragged ? std::optional(steps) : std::nullopt};
      SparseChoice choice(job, lowering.geometry(), lowering.weight_cache());
      if (choice.form() != SparseForm::dense) choices[i] = std::move(choice);
    }
    if (needs_all && !choices[i]) return {};
  }
  return choices;
}

}  // namespace runnel::ops
