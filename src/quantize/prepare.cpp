#include "quantize/prepare.h"

#include <algorithm>

#include "compiler/control_flow.h"
#include "quantize/tensor_facts.h"

namespace runnel::quantiser {
namespace {

/// x itself, picked from a list of one by an index that is 1 once the condition has changed.
std::string guarded(Editor& editor, const SourceNode& branch, bool chosen, const std::string& x) {
  const auto name = [&](const char* part) { return editor.fresh(display_name(branch) + part); };
  const auto sizes = [&](const char* part, const Shape& values) {
    return editor.add_constant(display_name(branch) + part,
                               Tensor::of({std::ssize(values)}, values));
  };
  std::string changed =
      editor.add("Reshape", {branch.inputs[0], sizes("/scalar", {})}, name("/condition"));
  if (chosen) changed = editor.add("Not", {changed}, name("/changed"));
  const std::string index = editor.add("Cast", {changed}, name("/index"),
                                       {{"to", static_cast<int64_t>(DataType::int64)}});
  const std::string list = editor.add("Unsqueeze", {x, sizes("/axes", {0})}, name("/list"));
  return editor.add("Gather", {list, index}, name("/only_the_calibrated_branch_was_quantised"));
}

void inline_branch(Editor& editor, const SourceNode& branch, const TensorFacts& facts) {
  const bool chosen = holds(facts.value(branch.inputs[0]));
  const SourceGraph& body = *std::get<std::shared_ptr<const SourceGraph>>(
      branch.attributes.at(chosen ? "then_branch" : "else_branch"));
  Renames renames;
  for (const auto& [name, weights] : body.initializers)
    renames[name] = editor.add_constant(name, weights);
  for (SourceNode node : body.nodes) {
    rename_reads(node, renames);
    for (std::string& output : node.outputs) {
      if (output.empty() || !editor.is_defined_twice(output)) continue;
      const std::string unique = editor.fresh(output);
      output = renames[output] = unique;
    }
    editor.add(std::move(node));
  }
  bool needs_guard = facts.depends_on_inputs(branch.inputs[0]);
  for (size_t index = 0; index < branch.outputs.size(); ++index) {
    if (branch.outputs[index].empty()) continue;
    std::string result = body.outputs[index].name;
    rename(result, renames);
    if (facts.value(branch.outputs[index]) && std::exchange(needs_guard, false)) {
      result = guarded(editor, branch, chosen, result);
    }
    editor.add("Identity", {result}, branch.outputs[index]);
  }
}

}  // namespace

void flatten_branches(SourceGraph& graph, const Options& options) {
  prune(graph);
  const auto is_branch = [](const SourceNode& node) { return is_any_of(node, {"If"}); };
  // Each round brings up the branches that were nested in the last round's.
  for (bool changed = true; changed && std::ranges::any_of(graph.nodes, is_branch);) {
    changed = false;
    const TensorFacts facts(graph, options);
    Editor editor(graph);
    for (SourceNode& node : editor.take_nodes()) {
      if (is_branch(node) && facts.value(node.inputs[0]).is_constant()) {
        inline_branch(editor, node, facts);
        changed = true;
      } else {
        editor.add(std::move(node));
      }
    }
    prune(graph);
  }
}

SourceModel with_layers_exposed(SourceModel model, const Options& options) {
  raise_opset(model.graph, options);
  flatten_branches(model.graph, options);
  return model;
}

}  // namespace runnel::quantiser
