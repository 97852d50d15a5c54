#include "graph/budget.h"

#include "graph/fail.h"
#include "graph/limits.h"

namespace runnel {

Budget::Budget()
    : nodes_(limits::graph_nodes),
      bytes_(limits::folded_bytes),
      operations_(limits::folded_operations) {}

void Budget::allow_for(const Weights& weights) {
  // Smaller ones would earn next to nothing, and are most of a model's constants.
  constexpr int64_t least_counted = 4096;
  const int64_t bytes =
      std::ssize(weights.stored().bytes()) +
      (weights.sparse ? std::ssize(std::as_bytes(std::span(weights.sparse->positions))) : 0);
  if (bytes < least_counted || !counted_.insert(weights.digest).second) return;
  bytes_ += bytes * limits::folded_bytes_per_weight_byte;
  operations_ += bytes * limits::folded_operations_per_weight_byte;
}

void Budget::spend_node(size_t operands) {
  // A concatenation can have any number, and each is checked, hashed and stored.
  constexpr int64_t operations_per_operand = 32;
  if (--nodes_ < 0) fail("the model needs more than the limit of {} nodes", limits::graph_nodes);
  spend_operations(static_cast<int64_t>(operands) * operations_per_operand);
}

void Budget::spend_bytes(size_t bytes) {
  if ((bytes_ -= static_cast<int64_t>(bytes)) < 0) {
    fail("the constants that the model computes pass the limit of {} GiB",
         limits::folded_bytes >> 30);
  }
}

void Budget::spend_operations(int64_t operations) {
  if ((operations_ -= operations) < 0) {
    fail("compiling the model takes more than the limit of {} operations",
         limits::folded_operations);
  }
}

}  // namespace runnel
