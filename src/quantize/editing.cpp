#include "quantize/editing.h"

#include <fmt/core.h>

#include <algorithm>

namespace runnel::quantiser {
namespace {

void collect_names(const SourceGraph& graph, std::multiset<std::string>& names) {
  for (const TensorInfo& input : graph.inputs) names.insert(input.name);
  for (const auto& [name, weights] : graph.initializers) names.insert(name);
  for (const SourceNode& node : graph.nodes) {
    names.insert(node.outputs.begin(), node.outputs.end());
    for (const SourceGraph* body : bodies_of(node)) collect_names(*body, names);
  }
}

}  // namespace

Editor::Editor(SourceGraph& graph)
    : graph_(graph),
      names_(std::make_shared<std::multiset<std::string>>()),
      opset_(std::max(opset_of(graph), least_opset)) {
  collect_names(graph, *names_);
}

Editor::Editor(SourceGraph& body, const Editor& owner)
    : graph_(body), names_(owner.names_), opset_(owner.opset_) {}

std::string Editor::add(std::string op, Names inputs, std::string output, Attributes attributes) {
  add({.name = fmt::format("{}/{}", output, op),
       .op = std::move(op),
       .opset = opset_,
       .inputs = std::move(inputs),
       .outputs = {output},
       .attributes = std::move(attributes)});
  return output;
}

std::string Editor::add_constant(const std::string& wanted_name, Weights weights) {
  return graph_.initializers.emplace(fresh(wanted_name), std::move(weights)).first->first;
}

std::string Editor::fresh(const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; names_->contains(name); ++number)
    name = fmt::format("{}_{}", wanted, number);
  names_->insert(name);
  return name;
}

Makers::Makers(const SourceGraph& graph) {
  for (const SourceNode& node : graph.nodes) {
    for (const std::string& output : node.outputs) nodes_.emplace(output, &node);
  }
}

const SourceNode* Makers::of(std::string_view name) const {
  const auto found = nodes_.find(name);
  return found == nodes_.end() || name.empty() ? nullptr : found->second;
}

int opset_of(const SourceGraph& graph) {
  int opset = 0;
  for (const SourceNode& node : graph.nodes) {
    if (node.domain.empty()) opset = std::max(opset, node.opset);
  }
  return opset;
}

bool is_standard(const SourceNode& node) { return node.domain.empty() && !node.function; }

bool is_any_of(const SourceNode& node, std::initializer_list<std::string_view> ops) {
  return is_standard(node) && std::ranges::contains(ops, node.op);
}

const std::string& name_at(const Names& names, size_t index) {
  static const std::string omitted;
  return index < names.size() ? names[index] : omitted;
}

void rename(std::string& name, const Renames& renames) {
  if (const auto found = renames.find(name); found != renames.end()) name = found->second;
}

void rename_reads(SourceNode& node, const Renames& renames) {
  for (std::string& input : node.inputs) rename(input, renames);
  edit_bodies(node, [&](SourceGraph& body) {
    Renames captured;
    for (const std::string_view name : captured_names(body)) {
      if (const auto found = renames.find(name); found != renames.end()) captured.insert(*found);
    }
    for (SourceNode& inner : body.nodes) rename_reads(inner, captured);
    for (TensorInfo& output : body.outputs) rename(output.name, captured);
  });
}

}  // namespace runnel::quantiser
