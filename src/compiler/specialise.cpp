#include "compiler/specialise.h"

#include <fmt/format.h>

#include <map>

#include "compiler/scope.h"
#include "graph/fail.h"

namespace runnel {
namespace {

struct Uses {
  const SourceNode* first = nullptr;
  size_t count = 0;
};

void find_unsupported(const SourceGraph& source, std::map<std::string, Uses>& features) {
  for (const NeededNode& needed : needed_nodes(source)) {
    for (std::string& feature : onnx::unsupported_features(*needed.node)) {
      ++features.try_emplace(std::move(feature), Uses{needed.node}).first->second.count;
    }
    for (const SourceGraph* body : bodies_of(*needed.node)) find_unsupported(*body, features);
  }
}

}  // namespace

void check_supported(const SourceGraph& source) {
  std::map<std::string, Uses> features;
  find_unsupported(source, features);
  std::vector<std::string> lines;
  for (const auto& [feature, uses] : features) {
    lines.push_back(fmt::format("{} (node \"{}\"{})", feature, display_name(*uses.first),
                                uses.count > 1 ? fmt::format(" and {} more", uses.count - 1) : ""));
  }
  // A model in bfloat16 would otherwise list every weight.
  constexpr size_t most_listed = 20;
  const size_t listed = std::min(source.unreadable.size(), most_listed);
  lines.insert(lines.end(), source.unreadable.begin(), source.unreadable.begin() + listed);
  if (listed < source.unreadable.size()) {
    lines.push_back(fmt::format("and {} more of the kind", source.unreadable.size() - listed));
  }
  if (lines.size() == 1) unsupported("Runnel does not support {}", lines[0]);
  if (!lines.empty()) unsupported("Runnel does not support:\n  {}", fmt::join(lines, "\n  "));
}

std::unique_ptr<Graph> specialise(const SourceGraph& source,
                                  const std::vector<InputBinding>& bindings,
                                  const std::function<void(const Scope&)>& finish) {
  auto graph = std::make_unique<Graph>();
  Specialisation shared;
  Frame frame{graph.get()};
  Scope scope(shared, frame, source);
  for (size_t index = 0; index < source.inputs.size(); ++index) {
    const TensorInfo& input = source.inputs[index];
    const InputBinding& binding = bindings.at(index);
    if (binding.value) {
      scope.bind(input.name, graph->add_constant(Weights(*binding.value)));
      continue;
    }
    scope.bind(input.name, graph->add_input(input.name, input.type, binding.shape));
    frame.positions.push_back(binding.is_state ? std::nullopt : std::optional(index));
  }

  const onnx::Operands outputs = scope.run();
  for (size_t index = 0; index < outputs.size(); ++index) {
    const std::string& name = source.outputs[index].name;
    if (!outputs[index].tensor) unsupported("output \"{}\" is a sequence, not a tensor", name);
    graph->outputs.push_back({name, outputs[index].as_declared()});
  }
  if (finish) finish(scope);
  return graph;
}

}  // namespace runnel
