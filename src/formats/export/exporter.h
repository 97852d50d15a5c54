// What the rules that write primitives as ONNX operators share.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "graph/source.h"

namespace runnel::exporting {

using Names = std::vector<std::string>;

class Exporter {
 public:
  SourceGraph run(const Graph& graph);

  /// Writes the value first if it must. A rule may so build what it needs from primitives. The name
  /// of a null value is "".
  std::string name_of(Value value);
  std::string constant(Tensor tensor);
  std::string integers(const std::vector<int64_t>& values);

  /// Appends a node, and gives the names of its outputs.
  Names add_node(std::string op, Names inputs, Attributes attributes, size_t output_count);
  std::string add(std::string op, Names inputs, Attributes attributes = {}) {
    return add_node(std::move(op), std::move(inputs), std::move(attributes), 1)[0];
  }
  std::string reshaped(std::string name, const Shape& shape) {
    return add("Reshape", {std::move(name), integers(shape)}, {{"allowzero", int64_t{1}}});
  }
  std::string transposed(std::string name, const Axes& permutation);

 private:
  void write(Node& node);
  std::string fresh_name();

  SourceGraph source_;
  /// By value id.
  std::unordered_map<int, std::string> names_;
  std::shared_ptr<const Origin> origin_;
  int name_count_ = 0;
};

/// Each gives the names of the node's outputs.
Names write_map(Exporter& exporter, Node& node);
Names write_product(Exporter& exporter, Node& node);
Names write_recurrent(Exporter& exporter, Node& node);
/// Any other primitive.
Names write_simple(Exporter& exporter, Node& node);

}  // namespace runnel::exporting
