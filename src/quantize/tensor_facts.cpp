#include "quantize/tensor_facts.h"

#include <algorithm>

#include "compiler/scope.h"
#include "ops/core/constant.h"
#include "ops/core/sparse_constant.h"

namespace runnel::quantiser {

Shape fixed_shape(const TensorInfo& input, const Options& options) {
  if (options.constants.contains(input.name)) return options.constants.at(input.name).shape();
  return options.shapes.contains(input.name) ? options.shapes.at(input.name) : input.shape;
}

TensorFacts::TensorFacts(const SourceGraph& source, const Options& options) {
  Specialisation shared;
  Frame frame{graph_.get()};
  Scope scope(shared, frame, source);
  for (const TensorInfo& input : source.inputs) {
    from_inputs_.insert(input.name);
    if (const auto fixed = options.constants.find(input.name); fixed != options.constants.end()) {
      scope.bind(input.name, graph_->add_constant(fixed->second));
    } else {
      scope.bind(input.name,
                 graph_->add_input(input.name, input.type, fixed_shape(input, options)));
      // With no position it is never asked for as a key.
      frame.positions.emplace_back();
    }
  }
  scope.run();

  const auto record = [&](std::string_view name) {
    const onnx::Operand& operand = scope.find(name);
    if (operand.tensor) values_.emplace(name, operand.as_declared());
  };
  for (const TensorInfo& output : source.outputs) record(output.name);
  for (const NeededNode& needed : needed_nodes(source)) {
    const std::vector<std::string_view> read = names_read(*needed.node);
    std::ranges::for_each(read, record);
    if (std::ranges::any_of(read, [&](std::string_view name) { return depends_on_inputs(name); })) {
      from_inputs_.insert(needed.node->outputs.begin(), needed.node->outputs.end());
    }
  }
}

Value TensorFacts::value(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? Value() : found->second;
}

bool TensorFacts::is_float32(std::string_view name) const {
  const Value found = value(name);
  return found && found.type() == DataType::float32 && found.size() > 0;
}

bool TensorFacts::is_activation(std::string_view name) const {
  return is_float32(name) && !value(name).is_constant();
}

bool TensorFacts::is_weight(std::string_view name) const {
  return is_float32(name) && value(name).is_constant() && !depends_on_inputs(name);
}

Tensor TensorFacts::elements(std::string_view name) const { return ops::evaluate(value(name)); }

Weights TensorFacts::weights(std::string_view name) const { return ops::weights_of(value(name)); }

Names TensorFacts::activations() const {
  Names names;
  for (const auto& entry : values_) {
    if (is_activation(entry.first)) names.push_back(entry.first);
  }
  return names;
}

}  // namespace runnel::quantiser
