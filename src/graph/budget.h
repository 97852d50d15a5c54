#pragma once

#include <cstddef>
#include <cstdint>
#include <set>

#include "graph/digest.h"

namespace runnel {

/// What making one plan may still take. A few bytes of a file can ask for any amount of work at
/// compile time, so the allowance is fixed, and only weights that are really there add to it.
/// Each function that spends throws past its limit.
class Budget {
 public:
  Budget();

  /// The same weights count once.
  void allow_for(const Weights& weights);
  void spend_node(size_t operands);
  void spend_bytes(size_t bytes);
  void spend_operations(int64_t operations);
  int64_t operations_left() const { return operations_; }

 private:
  int64_t nodes_, bytes_, operations_;
  std::set<Digest> counted_;
};

}  // namespace runnel
