#include "formats/tflite/graph_builder.h"

#include <unordered_set>

#include "graph/fail.h"
#include "graph/limits.h"

namespace runnel::tflite {
namespace {

/// The first with 16-bit QuantizeLinear.
constexpr int opset = 21;

}  // namespace

Name Ledger::claim(const std::string& wanted) {
  // Kept here, by its producer and by about two readers.
  spend(4 * (sizeof(Name) + wanted.size()));
  const auto [entry, is_free] = taken_.try_emplace(wanted, 1);
  if (is_free) return wanted;
  for (int& number = entry->second;;) {
    Name name = fmt::format("{}_{}", wanted, ++number);
    if (taken_.try_emplace(name, 1).second) return name;
  }
}

void Ledger::count_node() {
  if (++node_count_ > limits::source_nodes) {
    fail("the model has more than the limit of {} nodes", limits::source_nodes);
  }
}

Names GraphBuilder::add_with_outputs(size_t count, std::string_view op, Names inputs,
                                     Attributes attributes) {
  ledger_.count_node();
  Names outputs(count);
  for (Name& output : outputs) output = ledger_.claim(fmt::format("{}/{}", prefix, op));
  graph.nodes.push_back({.op = std::string(op),
                         .opset = opset,
                         .inputs = std::move(inputs),
                         .outputs = outputs,
                         .attributes = std::move(attributes)});
  return outputs;
}

Name GraphBuilder::constant(Tensor values) {
  ledger_.spend(values.bytes().size());
  Weights weights(std::move(values));
  const auto [entry, is_new] = constants_.try_emplace(weights.digest);
  if (is_new) {
    entry->second = ledger_.claim("constant");
    graph.initializers.emplace(entry->second, std::move(weights));
  }
  return entry->second;
}

Name GraphBuilder::cast(const Name& x, DataType type) {
  return add("Cast", {x}, {{"to", static_cast<int64_t>(type)}});
}

Name GraphBuilder::slice(const Name& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  return add("Slice", {x, integers({start}), integers({end}), integers({axis}), integers({step})});
}

Name GraphBuilder::take(const Name& x, int64_t axis, int64_t position) {
  return add("Gather", {x, constant(Tensor::scalar(position))}, {{"axis", axis}});
}

Name GraphBuilder::replace_axes(const Name& x, int64_t first, int64_t end, const Shape& sizes) {
  const Name shape = concat(
      {add("Shape", {x}, {{"end", first}}), integers(sizes), add("Shape", {x}, {{"start", end}})},
      0);
  return add("Reshape", {x, shape}, {{"allowzero", 1}});
}

void GraphBuilder::name_results(size_t first_node, const Names& values, const Names& names) {
  std::unordered_set<Name> produced;
  for (const SourceNode& node : std::span(graph.nodes).subspan(first_node)) {
    produced.insert(node.outputs.begin(), node.outputs.end());
  }
  std::unordered_map<Name, Name> renamed;
  for (size_t index = 0; index < values.size(); ++index) {
    Name value = values[index];
    if (produced.erase(value) == 0) value = add("Identity", {value});
    renamed[value] = names[index];
  }
  for (SourceNode& node : std::span(graph.nodes).subspan(first_node)) {
    for (Names* list : {&node.inputs, &node.outputs}) {
      for (Name& name : *list) {
        if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
      }
    }
  }
}

}  // namespace runnel::tflite
