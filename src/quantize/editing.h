// Small changes to a source graph.
#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/source_edits.h"

namespace runnel::quantiser {

using Names = std::vector<std::string>;
using NameSet = std::set<std::string, std::less<>>;
using Renames = std::map<std::string, std::string, std::less<>>;

/// The first with a scale for each channel.
constexpr int least_opset = 13;

/// Adds nodes and constants to a graph under names of their own, in `least_opset` or later.
class Editor {
 public:
  explicit Editor(SourceGraph& graph);
  /// For a body, whose new names must differ from all of its owner's too.
  Editor(SourceGraph& body, const Editor& owner);

  std::vector<SourceNode> take_nodes() { return std::exchange(graph_.nodes, {}); }
  void add(SourceNode node) { graph_.nodes.push_back(std::move(node)); }
  /// A node of ONNX's own, named after its one output, which it returns.
  std::string add(std::string op, Names inputs, std::string output, Attributes attributes = {});
  std::string add_constant(const std::string& wanted_name, Weights weights);
  std::string add_constant(const std::string& wanted_name, Tensor tensor) {
    return add_constant(wanted_name, Weights(std::move(tensor)));
  }

  /// `wanted`, with a number after it if that name is taken.
  std::string fresh(const std::string& wanted);
  /// Bodies that lie side by side may each define the same name.
  bool is_defined_twice(const std::string& name) const { return names_->count(name) > 1; }

 private:
  SourceGraph& graph_;
  std::shared_ptr<std::multiset<std::string>> names_;
  int opset_;
};

/// Finds the node that makes a tensor, in a graph that is not changed meanwhile.
class Makers {
 public:
  explicit Makers(const SourceGraph& graph);
  /// Null for an input or an initializer.
  const SourceNode* of(std::string_view name) const;

 private:
  std::map<std::string_view, const SourceNode*> nodes_;
};

/// Of ONNX's own operators.
int opset_of(const SourceGraph& graph);
/// Whether it means what ONNX says: a user's function may take the place of any operator.
bool is_standard(const SourceNode& node);
bool is_any_of(const SourceNode& node, std::initializer_list<std::string_view> ops);
/// "" if the node omits it.
const std::string& name_at(const Names& names, size_t index);

template <class T>
T attribute_or(const SourceNode& node, std::string_view name, T fallback) {
  const auto found = node.attributes.find(name);
  const T* value = found == node.attributes.end() ? nullptr : std::get_if<T>(&found->second);
  return value != nullptr ? *value : fallback;
}

void rename(std::string& name, const Renames& renames);
/// In the node's inputs and in its bodies.
void rename_reads(SourceNode& node, const Renames& renames);

}  // namespace runnel::quantiser
