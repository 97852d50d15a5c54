// A model as its file states it: ONNX operators, names and open shapes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "graph/digest.h"
#include "runnel/tensor.h"

namespace runnel {

struct SourceGraph;
struct UserFunction;

using Attribute =
    std::variant<int64_t, float, std::string, Weights, std::shared_ptr<const SourceGraph>,
                 std::vector<int64_t>, std::vector<float>, std::vector<std::string>>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct SourceNode {
  std::string name;
  std::string op;
  /// "" for ONNX's own operators.
  std::string domain;
  /// The version of the domain's operator set.
  int opset = 0;
  /// An omitted optional input or output is "".
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  /// What computes the node, if the user does.
  std::shared_ptr<const UserFunction> function{};
};

struct SourceGraph {
  /// Without the inputs that have an initializer.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::map<std::string, Weights, std::less<>> initializers;
  /// Each comes after the nodes that it reads. Model-local functions are already inlined.
  std::vector<SourceNode> nodes;
  /// What the reader met and cannot represent, such as a string tensor, here or in a nested graph.
  /// A graph with any is good only for `check_supported`, which lists them with the rest.
  std::vector<std::string> unreadable;
};

/// State that the file itself declares: an output that is fed back to an input.
struct SourceVariable {
  std::string input, output;
  Tensor initial;
};

struct SourceModel {
  SourceGraph graph;
  /// These are the graph's last inputs and its last outputs, in order. Users see neither.
  std::vector<SourceVariable> variables;
  std::map<std::string, std::string> metadata;
  /// Of the file and its external data.
  Digest digest;
  /// Those of an ONNX file's own fields that it fills: "producer_name", "domain", "version",
  /// "description", "graph_name" and "graph_description".
  std::map<std::string, std::string> provenance{};
};

/// As `node "name" (Op)`. A node with no name goes by its first output.
std::string describe(const SourceNode& node);
const std::string& display_name(const SourceNode& node);

/// The graphs among a node's attributes.
std::vector<const SourceGraph*> bodies_of(const SourceNode& node);
/// A node's inputs, and the names that its bodies take from outside.
std::vector<std::string_view> names_read(const SourceNode& node);
/// The names that a graph reads and does not define, each once.
std::vector<std::string_view> captured_names(const SourceGraph& graph);

struct NeededNode {
  const SourceNode* node;
  /// For each output, whether anything reads it.
  std::vector<bool> wanted;
};
/// The nodes that the graph's outputs depend on, in order.
std::vector<NeededNode> needed_nodes(const SourceGraph& graph);

/// Puts each node after those that it reads. Throws on a cycle, or a name with two producers.
void sort_nodes(SourceGraph& graph);

}  // namespace runnel
