// A model as its file states it: ONNX operators, names and open shapes.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "graph/digest.h"
#include "runnel/tensor.h"

namespace runnel {

struct SourceGraph;

using Attribute =
    std::variant<int64_t, float, std::string, Weights, std::shared_ptr<const SourceGraph>,
                 std::vector<int64_t>, std::vector<float>, std::vector<std::string>>;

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
  std::map<std::string, Attribute, std::less<>> attributes;
};

struct SourceGraph {
  /// Without the inputs that have an initializer.
  std::vector<TensorInfo> inputs;
  std::vector<TensorInfo> outputs;
  std::map<std::string, Weights, std::less<>> initializers;
  /// Each comes after the nodes that it reads. Model-local functions are already inlined.
  std::vector<SourceNode> nodes;
};

struct SourceModel {
  SourceGraph graph;
  std::map<std::string, std::string> metadata;
  /// Of the file and its external data.
  Digest digest;
};

}  // namespace runnel
