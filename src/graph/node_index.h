#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace runnel {

struct Node;

/// Finds a graph's nodes by a hash. It is one flat table, so a search touches one line of memory
/// and an entry is no allocation, which keeps a large graph as cheap per node as a small one.
class NodeIndex {
 public:
  /// The place of the node with this hash that `matches`. If it is null, the caller may fill it
  /// before the next call.
  template <class Matches>
  Node*& place_of(uint64_t hash, Matches matches) {
    if (2 * used_ >= slots_.size()) grow();
    for (size_t at = hash;; ++at) {
      Slot& slot = slots_[at & (slots_.size() - 1)];
      if (slot.node == nullptr) {
        ++used_;
        slot.hash = hash;
        return slot.node;
      }
      if (slot.hash == hash && matches(*slot.node)) return slot.node;
    }
  }

 private:
  struct Slot {
    uint64_t hash = 0;
    Node* node = nullptr;
  };

  void grow() {
    constexpr size_t least_slots = 64;
    std::vector<Slot> old(slots_.empty() ? least_slots : 2 * slots_.size());
    old.swap(slots_);
    used_ = 0;
    for (const Slot& slot : old) {
      if (slot.node) place_of(slot.hash, [](const Node&) { return false; }) = slot.node;
    }
  }

  std::vector<Slot> slots_;
  size_t used_ = 0;
};

}  // namespace runnel
