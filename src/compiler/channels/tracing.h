// Follows each filter's results through the graph, to the products that sum them.
#pragma once

#include <span>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"

namespace runnel::channels {

/// The places of a sum's operands. Any others broadcast to its result, as the bias does.
enum SumOperand : size_t { signal, weights, bias };

/// A float32 or int8 product with constant weights. Cutting sparse ones would make them dense.
bool is_weighted_sum(const Node& node);

/// Which channel lies at each position along one axis of a value. Channels that are added or
/// multiplied together have one label, since they can only be removed together.
struct Channels {
  int axis;
  std::vector<int> labels;
};

/// The label of every channel that an output, or a node that mixes channels in a way of its own,
/// depends on.
constexpr int pinned = 0;

class Trace {
 public:
  Trace(const Graph& graph, const std::vector<Node*>& live);

  /// Null unless some channel of the value is not pinned.
  const Channels* of(Value value) const { return value ? find(value.id()) : nullptr; }
  const Channels* of_result(const Node& node) const { return find(node.first_id); }
  int label_count() const { return static_cast<int>(parents_.size()); }

  /// Whether the node is a sum whose filters start the channels of its result.
  bool starts_channels(const Node& node) const;
  /// The channels that a weighted sum adds up, if it does.
  const Channels* summed_by(const Node& node) const;

 private:
  const Channels* find(int id) const;
  std::optional<Channels> follow(Node& node);
  std::optional<Channels> follow_sum(Node& node);
  std::optional<Channels> joined(Channels result, std::span<const Value> operands);
  int root_of(int label);
  void unite(int first, int second);
  void pin(Value value);

  std::unordered_map<int, Channels> by_value_;
  /// A forest of the labels that have been united. Each tree's root is its least label.
  std::vector<int> parents_ = {pinned};
};

/// The inputs whose axes line up with the result's: all but a look-up table.
std::span<const Value> aligned_inputs(const Node& node);

}  // namespace runnel::channels
