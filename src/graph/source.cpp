#include "graph/source.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <unordered_map>
#include <unordered_set>

#include "graph/fail.h"

namespace runnel {

const std::string& display_name(const SourceNode& node) {
  if (!node.name.empty()) return node.name;
  const auto named = std::ranges::find_if_not(node.outputs, &std::string::empty);
  return named == node.outputs.end() ? node.name : *named;
}

std::string describe(const SourceNode& node) {
  return fmt::format("node \"{}\" ({})", display_name(node), node.op);
}

std::vector<const SourceGraph*> bodies_of(const SourceNode& node) {
  std::vector<const SourceGraph*> bodies;
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* body = std::get_if<std::shared_ptr<const SourceGraph>>(&attribute)) {
      bodies.push_back(body->get());
    }
  }
  return bodies;
}

std::vector<std::string_view> names_read(const SourceNode& node) {
  std::vector<std::string_view> names;
  names.reserve(node.inputs.size());
  for (const std::string& input : node.inputs) {
    if (!input.empty()) names.push_back(input);
  }
  for (const SourceGraph* body : bodies_of(node)) {
    std::ranges::copy(captured_names(*body), std::back_inserter(names));
  }
  return names;
}

std::vector<std::string_view> captured_names(const SourceGraph& graph) {
  std::unordered_set<std::string_view> known;
  for (const TensorInfo& input : graph.inputs) known.insert(input.name);
  for (const auto& [name, weights] : graph.initializers) known.insert(name);
  std::vector<std::string_view> captured;
  const auto read = [&](std::string_view name) {
    if (known.insert(name).second) captured.push_back(name);
  };
  for (const SourceNode& node : graph.nodes) {
    std::ranges::for_each(names_read(node), read);
    known.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const TensorInfo& output : graph.outputs) read(output.name);
  return captured;
}

std::vector<NeededNode> needed_nodes(const SourceGraph& graph) {
  std::unordered_set<std::string_view> read;
  for (const TensorInfo& output : graph.outputs) read.insert(output.name);
  std::vector<NeededNode> needed;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    std::vector<bool> wanted;
    for (const std::string& output : node->outputs) {
      wanted.push_back(!output.empty() && read.contains(output));
    }
    if (std::find(wanted.begin(), wanted.end(), true) == wanted.end()) continue;
    for (std::string_view name : names_read(*node)) read.insert(name);
    needed.push_back({&*node, std::move(wanted)});
  }
  std::ranges::reverse(needed);
  return needed;
}

void sort_nodes(SourceGraph& graph) {
  std::vector<SourceNode>& nodes = graph.nodes;
  std::unordered_map<std::string_view, size_t> producer;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (const std::string& output : nodes[index].outputs) {
      if (!output.empty() && !producer.emplace(output, index).second) {
        fail("{}: another node also produces \"{}\"", describe(nodes[index]), output);
      }
    }
  }

  std::vector<std::vector<size_t>> readers(nodes.size());
  std::vector<size_t> waiting(nodes.size());
  // The earliest ready node goes first, so a sorted file keeps its order.
  std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
  for (size_t index = 0; index < nodes.size(); ++index) {
    for (std::string_view name : names_read(nodes[index])) {
      if (const auto found = producer.find(name); found != producer.end()) {
        readers[found->second].push_back(index);
        ++waiting[index];
      }
    }
    if (waiting[index] == 0) ready.push(index);
  }

  std::vector<SourceNode> sorted;
  sorted.reserve(nodes.size());
  while (!ready.empty()) {
    const size_t index = ready.top();
    ready.pop();
    sorted.push_back(std::move(nodes[index]));
    for (size_t reader : readers[index]) {
      if (--waiting[reader] == 0) ready.push(reader);
    }
  }
  for (size_t index = 0; index < nodes.size(); ++index) {
    if (waiting[index] > 0) fail("{} depends on a cycle of nodes", describe(nodes[index]));
  }
  nodes = std::move(sorted);
}

}  // namespace runnel
