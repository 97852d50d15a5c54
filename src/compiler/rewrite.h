// How passes change a graph. Every node that depends on a change is built again through its own
// function, so that its shortcuts apply to the new inputs.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace runnel {

/// How many live nodes and graph outputs read each value.
class UseCounts {
 public:
  UseCounts(const Graph& graph, const std::vector<Node*>& live);
  int of(Value value) const;
  /// True too of a value that was built after the count.
  bool is_exclusive(Value value) const { return of(value) <= 1; }
  void inherit(Value replacement, Value replaced);

 private:
  std::vector<int> counts_;
};

/// Given a node and its rewritten inputs, what should stand for its first output.
using Rule = std::function<std::optional<Value>(const Node&, const Values&, const UseCounts&)>;

/// Offers each live node to `rule`, after its inputs.
void rewrite(Graph& graph, const Rule& rule);

/// By the id of the value to replace. A replacement may read values that are replaced in turn.
using Replacements = std::unordered_map<int, Value>;

/// Changes nothing if the replacements would make a cycle, and returns the values replaced on it.
Values replace(Graph& graph, const Replacements& replacements);

}  // namespace runnel
