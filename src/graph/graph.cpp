#include "graph/graph.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace runnel {
namespace {

template <class T>
void append_bytes(std::string& text, const T& value) {
  text.append(reinterpret_cast<const char*>(&value), sizeof value);
}

std::string name_of(Value value) {
  if (!value) return "-";
  return value.is_constant() ? recipe_of(value) : fmt::format("%{}", value.id());
}

/// Depth first, which keeps few values alive at once; iterative, since unrolled graphs are deep.
template <class Enters>
std::vector<Node*> post_order(const Values& roots, Enters enters) {
  std::vector<Node*> order;
  std::vector<std::pair<Node*, size_t>> path;
  const auto enter = [&](Value value) {
    if (value && enters(value.node())) path.emplace_back(&value.node(), 0);
  };
  for (const Value root : roots) {
    for (enter(root); !path.empty();) {
      auto& [node, next] = path.back();
      if (next < node->inputs.size()) {
        enter(node->inputs[next++]);
      } else {
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

int64_t Value::size() const {
  int64_t count = 1;
  for (const int64_t length : shape()) count *= length;
  return count;
}

Values Node::all_outputs() {
  Values values(outputs.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = output(static_cast<int>(i));
  return values;
}

Node& Graph::append(std::vector<TensorType> results, size_t operand_count) {
  budget->spend_node(operand_count);
  for (const TensorType& result : results) element_count(result.shape);
  Node& node = nodes_.emplace_back();
  node.graph = this;
  node.origin = origin;
  node.first_id = value_count_;
  value_count_ += static_cast<int>(results.size());
  node.outputs = std::move(results);
  return node;
}

Value Graph::add_input(std::string name, DataType type, Shape shape) {
  const Value value = append({{type, std::move(shape)}}).output();
  inputs.push_back({std::move(name), value});
  return value;
}

Value Graph::add_constant(const Weights& weights) {
  budget->allow_for(weights);
  return share_constant(weights);
}

Value Graph::add_constant(Tensor tensor) {
  budget->spend_bytes(tensor.bytes().size());
  return share_constant(Weights(std::move(tensor)));
}

Value Graph::share_constant(const Weights& weights) {
  const Tensor& tensor = weights.tensor;
  Node*& node = index_.place_of(weights.digest.low, [&](const Node& other) {
    return !other.op && other.recipe == weights.digest && other.outputs[0].type == tensor.type() &&
           other.outputs[0].shape == tensor.shape();
  });
  if (node == nullptr) {
    node = &append({{weights.tensor.type(), weights.tensor.shape()}});
    node->recipe = weights.digest;
    node->evaluated = {weights.tensor};
  }
  return node->output();
}

Node& Graph::add_node(std::shared_ptr<const Op> op, Values operands,
                      std::vector<TensorType> results) {
  const std::string description = op->describe();
  std::string signature = description + '\n';
  for (const Value operand : operands) append_bytes(signature, operand ? operand.id() : -1);
  Node*& node = index_.place_of(std::hash<std::string>()(signature), [&](const Node& other) {
    // The hash tells ops apart. The rest keeps one that was forged from doing harm.
    return other.op && other.inputs == operands && other.outputs == results;
  });
  if (node != nullptr) return *node;

  node = &append(std::move(results), operands.size());
  node->op = std::move(op);
  node->inputs = std::move(operands);
  if (std::ranges::all_of(node->inputs,
                          [](Value input) { return !input || input.is_constant(); })) {
    std::string recipe = description + '\n';
    for (const Value input : node->inputs) {
      append_bytes(recipe, input ? *input.node().recipe : Digest{});
      append_bytes(recipe, input.index());
    }
    node->recipe = digest_of(recipe);
    node->evaluated.resize(node->outputs.size());
  }
  return *node;
}

std::vector<Node*> Graph::live_nodes() const {
  std::vector<uint8_t> seen(value_count_);
  return post_order(values_of(outputs), [&](const Node& node) {
    return node.op && !node.recipe && std::exchange(seen[node.first_id], 1) == 0;
  });
}

std::vector<Node*> nodes_behind(const Values& roots,
                                const std::function<bool(const Node&)>& is_leaf) {
  // A set, since these are often a few nodes of a large graph.
  std::unordered_set<const Node*> seen;
  return post_order(roots,
                    [&](const Node& node) { return !is_leaf(node) && seen.insert(&node).second; });
}

std::vector<size_t> inputs_behind(Value value) {
  const auto nodes =
      nodes_behind({value}, [](const Node& node) { return node.recipe.has_value(); });
  const std::unordered_set<const Node*> reached(nodes.begin(), nodes.end());
  std::vector<size_t> positions;
  const std::vector<NamedValue>& inputs = value.graph().inputs;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (reached.contains(&inputs[i].value.node())) positions.push_back(i);
  }
  return positions;
}

std::string recipe_of(Value constant) {
  const Digest& digest = *constant.node().recipe;
  return fmt::format("{}#{:x}.{:x}.{}", to_string(constant.shape()), digest.high, digest.low,
                     constant.index());
}

Values values_of(const std::vector<NamedValue>& named) {
  Values values(named.size());
  std::ranges::transform(named, values.begin(), &NamedValue::value);
  return values;
}

std::string to_string(const Graph& graph) {
  std::string text;
  const auto declare = [&](Value value) {
    text +=
        fmt::format("{} {}{} ", name_of(value), name_of(value.type()), to_string(value.shape()));
  };
  for (const auto& [name, value] : graph.inputs) {
    declare(value);
    text += fmt::format("= input {}\n", name);
  }
  for (Node* node : graph.live_nodes()) {
    std::ranges::for_each(node->all_outputs(), declare);
    text += "= " + node->op->describe();
    for (const Value input : node->inputs) text += ' ' + name_of(input);
    text += '\n';
  }
  for (const auto& [name, value] : graph.outputs) {
    text += fmt::format("output {} = {}\n", name, name_of(value));
  }
  return text;
}

}  // namespace runnel
