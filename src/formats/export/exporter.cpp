#include "formats/export/exporter.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/export/export.h"
#include "graph/fail.h"
#include "graph/source_edits.h"
#include "ops/core/elementwise.h"
#include "ops/core/product.h"
#include "ops/core/recurrent.h"
#include "ops/core/sparse_constant.h"

namespace runnel::exporting {
namespace {

/// The first in which every reduction takes its axes as an input, and ScatterND has max and min.
constexpr int opset = 18;

TensorInfo info_of(const NamedValue& named) {
  return {named.name, named.value.type(), named.value.shape()};
}

}  // namespace

SourceGraph Exporter::run(const Graph& graph) {
  for (const NamedValue& input : graph.inputs) {
    source_.inputs.push_back(info_of(input));
    names_[input.value.id()] = input.name;
  }
  for (Node* node : graph.live_nodes()) name_of(node->output());
  for (const NamedValue& output : graph.outputs) {
    source_.outputs.push_back(info_of(output));
    const std::string name = name_of(output.value);
    if (name == output.name) continue;
    source_.nodes.push_back(
        {.op = "Identity", .opset = opset, .inputs = {name}, .outputs = {output.name}});
  }
  // A rule that looks through the views before its node leaves them unread.
  prune(source_);
  return std::move(source_);
}

std::string Exporter::name_of(Value value) {
  if (!value) return {};
  if (!names_.contains(value.id())) {
    if (value.is_constant()) {
      source_.initializers[names_[value.id()] = fresh_name()] = ops::weights_of(value);
    } else {
      write(value.node());
    }
  }
  return names_.at(value.id());
}

void Exporter::write(Node& node) {
  const auto outer = std::exchange(origin_, node.origin);
  node.graph->origin = node.origin;
  const auto rule = node.as<ops::Map>() != nullptr         ? write_map
                    : node.as<ops::Product>() != nullptr   ? write_product
                    : node.as<ops::Recurrent>() != nullptr ? write_recurrent
                                                           : write_simple;
  const Names outputs = rule(*this, node);
  for (int i = 0; i < std::ssize(outputs); ++i) names_[node.output(i).id()] = outputs[i];
  origin_ = outer;
}

std::string Exporter::fresh_name() { return fmt::format("runnel.{}", name_count_++); }

std::string Exporter::constant(Tensor tensor) {
  std::string name = fresh_name();
  source_.initializers[name] = Weights(std::move(tensor));
  return name;
}

std::string Exporter::integers(const std::vector<int64_t>& values) {
  return constant(Tensor::of({std::ssize(values)}, values));
}

Names Exporter::add_node(std::string op, Names inputs, Attributes attributes, size_t output_count) {
  Names outputs(output_count);
  std::ranges::generate(outputs, [&] { return fresh_name(); });
  // Runtimes insist that no two nodes share a name.
  std::string name = fmt::format("{}.{}", origin_ ? origin_->name : op, source_.nodes.size());
  source_.nodes.push_back({std::move(name), std::move(op), "", opset, std::move(inputs), outputs,
                           std::move(attributes)});
  return outputs;
}

std::string Exporter::transposed(std::string name, const Axes& permutation) {
  if (std::ranges::is_sorted(permutation)) return name;
  return add("Transpose", {std::move(name)},
             {{"perm", Shape(permutation.begin(), permutation.end())}});
}

}  // namespace runnel::exporting

runnel::SourceGraph runnel::export_graph(const Graph& graph) {
  return exporting::Exporter().run(graph);
}
