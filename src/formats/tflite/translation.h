// Turns a file's subgraphs into ONNX nodes, one operator at a time, and tracks its variables.
#pragma once

#include "formats/tflite/file.h"
#include "formats/tflite/graph_builder.h"

namespace runnel::tflite {

/// A value that outlives an invocation: a resource variable, or a recurrent operator's state.
struct Variable {
  std::optional<Tensor> initial;
  /// Its value as the invocation begins; "" if that is never read.
  Name first;
  /// Its value after the operators translated so far.
  Name current;
};

/// What the translations of one model's subgraphs share.
struct Translation {
  const File& file;
  Ledger ledger;
  std::map<std::string, Variable> variables{};
  /// Unsupported operators that cannot be left in the graph to be found there.
  std::vector<std::string> unreadable{};
};

/// One use of a subgraph: which name holds each of its tensors.
class Scope {
 public:
  enum class Role { main, initialiser, body };

  /// The model's own graph. Its tensors claim their names before anything else can.
  Scope(Translation& translation, GraphBuilder& builder);
  /// The subgraph with this index, whose nodes go to `builder`.
  Scope(const Scope& outer, int64_t index, Role role, GraphBuilder& builder);

  /// Adds the nodes, and returns the outputs. A resource is passed as its variable's key.
  Names run(const Names& arguments);

  Translation& translation() const { return translation_; }
  GraphBuilder& builder() const { return builder_; }
  const Subgraph& subgraph() const { return subgraph_; }
  Role role() const { return role_; }

  /// The name for a new value of a tensor: the file's, the first time.
  Name name_for(int64_t tensor);
  bool is_written(int64_t tensor) const { return values_.contains(tensor); }
  Name read(int64_t tensor);
  /// Gives each tensor its value, as `GraphBuilder::name_results` does.
  void write(const std::vector<int64_t>& tensors, const Names& values, size_t first_node);

 private:
  void translate(const FileOperator& op);
  Names refuse(const FileOperator& op, const std::string& feature);

  Translation& translation_;
  GraphBuilder& builder_;
  const Subgraph& subgraph_;
  Role role_ = Role::main;
  int depth_ = 0;
  std::unordered_map<int64_t, Name> reserved_, values_;
};

}  // namespace runnel::tflite
