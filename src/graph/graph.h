// A specialised model: a few primitives over tensors whose shapes are all known.
//
// Nodes are immutable and only ever added, and adding an equal node twice gives the first one. A
// pass builds new nodes and moves the graph's outputs to them; what the outputs no longer reach is
// dead and costs nothing.
#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/budget.h"
#include "graph/digest.h"
#include "graph/node_index.h"
#include "graph/shape.h"
#include "runnel/tensor.h"

namespace runnel {

class Graph;
class Lowering;
struct Node;

struct TensorType {
  DataType type;
  Shape shape;
  bool operator==(const TensorType&) const = default;
};

/// One output of a node. A default Value stands for an omitted optional input.
class Value {
 public:
  Value() = default;
  Value(Node* node, int index) : node_(node), index_(index) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool operator==(const Value&) const = default;

  Node& node() const { return *node_; }
  int index() const { return index_; }
  Graph& graph() const;
  /// Dense and unique within the graph.
  int id() const;

  DataType type() const;
  const Shape& shape() const;
  int rank() const { return static_cast<int>(shape().size()); }
  /// A negative axis counts from the end.
  int64_t dim(int axis) const { return shape()[axis < 0 ? axis + rank() : axis]; }
  int64_t size() const;
  /// True when it depends on no input. `evaluate` in ops/core/constant.h gives its elements.
  bool is_constant() const;

  /// The primitive that makes this value, if it is a T.
  template <class T>
  const T* made_by() const;
  /// An input of the node that makes this value.
  Value input(size_t index = 0) const;

 private:
  Node* node_ = nullptr;
  int index_ = 0;
};

using Values = std::vector<Value>;

/// A primitive with its attributes.
class Op {
 public:
  virtual ~Op() = default;
  /// Its name and every attribute. Two ops that describe themselves alike are interchangeable.
  virtual std::string describe() const = 0;
  /// Builds this op again over other inputs, with the checks and shortcuts of its function.
  virtual Values apply(const Values& inputs) const = 0;
  /// Emits its steps and gives each output a place in memory.
  virtual void lower(Lowering& lowering, Node& node) const = 0;
};

/// The node of the file that a primitive comes from, for errors and profiles.
struct Origin {
  std::string name;
  std::string op;
};

struct Node {
  Graph* graph = nullptr;
  /// Null for a graph input or a literal constant.
  std::shared_ptr<const Op> op;
  Values inputs;
  std::vector<TensorType> outputs;
  std::shared_ptr<const Origin> origin;
  /// The id of output 0; the others follow.
  int first_id = 0;
  /// Set when the node depends on no input: a digest of the elements, or of how to compute them.
  std::optional<Digest> recipe;
  /// A constant's elements, once something has asked for them.
  std::vector<std::optional<Tensor>> evaluated;

  Value output(int index = 0) { return {this, index}; }
  Values all_outputs();
  /// Compares addresses, which one library keeps unique: unequal type_infos would compare names.
  template <class T>
  const T* as() const {
    const auto* base = op.get();
    return base && &typeid(*base) == &typeid(T) ? static_cast<const T*>(base) : nullptr;
  }
};

struct NamedValue {
  std::string name;
  Value value;
};

class Graph {
 public:
  Graph() = default;
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  /// Appends to `inputs`.
  Value add_input(std::string name, DataType type, Shape shape);
  /// From the model's file: they add to the budget.
  Value add_constant(const Weights& weights);
  /// Made by the compiler: it is paid for.
  Value add_constant(Tensor tensor);
  /// One that another graph of this plan already holds.
  Value share_constant(const Weights& weights);
  /// Checks nothing but sizes. Build through the functions in ops/core, which fold and simplify.
  Node& add_node(std::shared_ptr<const Op> op, Values operands, std::vector<TensorType> results);

  /// The nodes that `outputs` need at run time, each after its inputs.
  std::vector<Node*> live_nodes() const;
  int value_count() const { return value_count_; }
  size_t node_count() const { return nodes_.size(); }

  std::vector<NamedValue> inputs;
  std::vector<NamedValue> outputs;
  /// Stamped on each new node.
  std::shared_ptr<const Origin> origin;
  /// A body shares its owner's.
  std::shared_ptr<Budget> budget = std::make_shared<Budget>();

 private:
  Node& append(std::vector<TensorType> results, size_t operand_count = 0);

  std::deque<Node> nodes_;
  NodeIndex index_;
  int value_count_ = 0;
};

/// The nodes that `roots` need, each after its inputs, stopping at those that `is_leaf` accepts.
std::vector<Node*> nodes_behind(const Values& roots,
                                const std::function<bool(const Node&)>& is_leaf);
/// The positions in `graph().inputs` of the inputs that a value depends on.
std::vector<size_t> inputs_behind(Value value);
/// A name for a constant, which only an equal one shares.
std::string recipe_of(Value constant);
Values values_of(const std::vector<NamedValue>& named);
/// One line per live node.
std::string to_string(const Graph& graph);

inline Graph& Value::graph() const { return *node_->graph; }
inline int Value::id() const { return node_->first_id + index_; }
inline DataType Value::type() const { return node_->outputs[index_].type; }
inline const Shape& Value::shape() const { return node_->outputs[index_].shape; }
inline bool Value::is_constant() const { return node_->recipe.has_value(); }
inline Value Value::input(size_t index) const { return node_->inputs[index]; }
template <class T>
const T* Value::made_by() const {
  return node_->as<T>();
}

}  // namespace runnel
