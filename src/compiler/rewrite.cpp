#include "compiler/rewrite.h"

#include <algorithm>

namespace runnel {
namespace {

/// The value that stands for each old one; itself unless set.
class Mapping {
 public:
  explicit Mapping(const Graph& graph) : values_(graph.value_count()) {}
  Value operator()(Value old) const { return old && values_[old.id()] ? values_[old.id()] : old; }
  void set(Value old, Value value) { values_[old.id()] = value; }

  /// Fills and returns `inputs`, which a caller keeps from node to node.
  const Values& map_inputs(const Node& node, Values& inputs) const {
    inputs.resize(node.inputs.size());
    std::ranges::transform(node.inputs, inputs.begin(), std::cref(*this));
    return inputs;
  }
  void move_outputs(Graph& graph) const {
    for (NamedValue& output : graph.outputs) output.value = (*this)(output.value);
  }

 private:
  Values values_;
};

Values rebuilt(Node& node, const Values& inputs) {
  node.graph->origin = node.origin;
  return inputs == node.inputs ? node.all_outputs() : node.op->apply(inputs);
}

}  // namespace

UseCounts::UseCounts(const Graph& graph, const std::vector<Node*>& live)
    : counts_(graph.value_count()) {
  for (const Node* node : live) {
    for (const Value input : node->inputs) {
      if (input) ++counts_[input.id()];
    }
  }
  for (const NamedValue& output : graph.outputs) ++counts_[output.value.id()];
}

int UseCounts::of(Value value) const {
  return value.id() < std::ssize(counts_) ? counts_[value.id()] : 0;
}

void UseCounts::inherit(Value replacement, Value replaced) {
  if (replacement == replaced) return;
  counts_.resize(replacement.graph().value_count());
  counts_[replacement.id()] += counts_[replaced.id()];
}

void rewrite(Graph& graph, const Rule& rule) {
  const std::vector<Node*> nodes = graph.live_nodes();
  UseCounts uses(graph, nodes);
  Mapping mapping(graph);
  Values inputs;
  for (Node* node : nodes) {
    graph.origin = node->origin;
    mapping.map_inputs(*node, inputs);
    const std::optional<Value> ruled = rule(*node, inputs, uses);
    if (!ruled && inputs == node->inputs) continue;
    Values results = ruled && node->outputs.size() == 1 ? Values{*ruled} : rebuilt(*node, inputs);
    if (ruled) results[0] = *ruled;
    for (int i = 0; i < std::ssize(results); ++i) {
      mapping.set(node->output(i), results[i]);
      uses.inherit(results[i], node->output(i));
    }
  }
  mapping.move_outputs(graph);
}

Values replace(Graph& graph, const Replacements& replacements) {
  enum class Mark : uint8_t { unseen, on_path, done };
  std::vector<Mark> marks(graph.value_count());
  Mapping mapping(graph);
  Values inputs;
  // Each value on the path, and how many of the values that it needs have been visited.
  std::vector<std::pair<Value, size_t>> path;
  for (const NamedValue& output : graph.outputs) {
    for (path.emplace_back(output.value, 0); !path.empty();) {
      const Value value = path.back().first;
      const auto replacement = replacements.find(value.id());
      const bool is_replaced = replacement != replacements.end();
      const auto needed = is_replaced ? std::span(&replacement->second, 1)
                                      : std::span<const Value>(value.node().inputs);
      if (marks[value.id()] == Mark::done || value.is_constant()) {
        path.pop_back();
      } else if (path.back().second < needed.size()) {
        marks[value.id()] = Mark::on_path;
        const Value next = needed[path.back().second++];
        if (next && marks[next.id()] == Mark::on_path) {
          Values cycle;
          for (auto entry = std::ranges::find(path, next, &std::pair<Value, size_t>::first);
               entry != path.end(); ++entry) {
            if (replacements.contains(entry->first.id())) cycle.push_back(entry->first);
          }
          return cycle;
        }
        if (next) path.emplace_back(next, 0);
      } else {
        mapping.set(value, is_replaced
                               ? mapping(replacement->second)
                               : rebuilt(value.node(),
                                         mapping.map_inputs(value.node(), inputs))[value.index()]);
        marks[value.id()] = Mark::done;
      }
    }
  }
  mapping.move_outputs(graph);
  return {};
}

}  // namespace runnel
