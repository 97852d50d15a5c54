#include "api/builder/writer.h"

#include <algorithm>
#include <utility>

#include "api/builder/csr.h"
#include "formats/built_metadata.h"
#include "ops/core/constant.h"
#include "ops/core/sparse_constant.h"
#include "ops/onnx/own_domain.h"

namespace runnel::builder {

const Flow& Writer::input() const {
  if (inputs.size() != 1) fail("it takes one input, not {}", inputs.size());
  return inputs[0];
}

const Flow& Writer::float_input(int least_rank) const {
  const Flow& x = input();
  if (x.type != DataType::float32)
    fail("it takes float32, but \"{}\" is {}", x.name, name_of(x.type));
  if (x.rank() < least_rank) {
    fail("it needs at least {} axes with the batch, but \"{}\" has shape {}", least_rank, x.name,
         to_string(x.shape));
  }
  return x;
}

Name Writer::channels_first(const Flow& x) {
  if (!is_keras() || x.rank() < 3) return x.name;
  if (!x.channels_first.empty()) return x.channels_first;
  return transpose(x.name, inverse_permutation(moved_last(axis_range(0, x.rank()), {1})));
}

Flow Writer::from_channels_first(Name y, Shape shape) const {
  Flow result{.shape = std::move(shape)};
  (is_keras() && result.rank() > 2 ? result.channels_first : result.name) = std::move(y);
  return result;
}

Name Writer::fresh(std::string_view role) {
  const int count = ++uses_[std::string(role)];
  return count == 1 ? fmt::format("{}/{}", name_, role)
                    : fmt::format("{}/{}_{}", name_, role, count);
}

Names Writer::add_node(std::string_view op, Names operands, Attributes attributes,
                       size_t output_count) {
  Names outputs(output_count);
  std::ranges::generate(outputs, [&] { return fresh(op); });
  while (operands.back().empty()) operands.pop_back();
  // Summaries and the quantiser's options then know the layer by its own name.
  const bool only_prepares =
      op == "Transpose" || op == "Cast" || op == "Unsqueeze" || op == "Squeeze";
  const bool is_main = !only_prepares && !std::exchange(has_main_node_, true);
  part.graph.nodes.push_back({is_main ? name_ : outputs[0], std::string(op), "", opset,
                              std::move(operands), outputs, std::move(attributes)});
  return outputs;
}

void Writer::use_own_domain() {
  part.graph.nodes.back().domain = onnx::own_domain;
  part.graph.nodes.back().opset = 1;
}

Name Writer::transpose(const Name& x, const Axes& order) {
  return add("Transpose", {x}, {{"perm", Shape(order.begin(), order.end())}});
}

Name Writer::constant(std::string_view role, Weights weights) {
  return part.graph.initializers.emplace(fresh(role), std::move(weights)).first->first;
}

Name Writer::constant(std::string_view role, Value weights) {
  if (!weights) return {};
  // Digested again by their elements, as they will be when the saved model is read.
  const Weights computed = ops::weights_of(weights);
  return constant(role, computed.with_stored(computed.stored()));
}

Name Writer::integers(const Shape& values) {
  return constant("sizes", Weights(Tensor::of({std::ssize(values)}, values)));
}

Name Writer::number(float value) { return constant("number", Weights(Tensor::scalar(value))); }

Value Writer::weights(std::string_view role, const layers::Matrix& given, DataType type) {
  if (!is_given(given)) fail("it has no {}", role);
  const auto* sparse = std::get_if<layers::Csr>(&given);
  const Tensor& values = sparse != nullptr ? sparse->values : std::get<Tensor>(given);
  const Shape& shape = sparse != nullptr ? sparse->shape : values.shape();
  if (std::ranges::contains(shape, 0))
    fail("its {} has shape {}, with no elements", role, to_string(shape));
  const Tensor converted = values.type() == type ? Tensor(values.view()) : values.cast(type);
  const bool fits =
      is_floating(values.type())
          ? is_floating(type)
          : !is_floating(type) &&
                std::ranges::equal(converted.cast(values.type()).bytes(), values.bytes());
  if (!fits)
    fail("its {} is {}, which does not go with an input of {}", role, name_of(values.type()),
         name_of(type));
  if (sparse == nullptr) return scratch_.add_constant(Weights(converted));
  return located([&] { return fmt::format("its {}", role); },
                 [&] {
                   return ops::constant_of(
                       scratch_,
                       Weights(from_rows(shape, sparse->row_starts, sparse->columns, converted)));
                 });
}

Value Writer::weights(std::string_view role, const layers::Matrix& given, const Shape& shape,
                      DataType type) {
  const Value value = weights(role, given, type);
  if (value.shape() != shape)
    fail("its {} has shape {}, but must be {}", role, to_string(value.shape()), to_string(shape));
  return value;
}

Name Writer::renamed(const Name& tensor, const Name& name) {
  const auto produces = [&](const SourceNode& node) {
    return std::ranges::contains(node.outputs, tensor);
  };
  const bool is_inner =
      tensor.starts_with(name_ + '/') && std::ranges::any_of(part.graph.nodes, produces);
  const Name old = is_inner ? tensor : add("Identity", {tensor});
  for (SourceNode& node : part.graph.nodes) {
    std::ranges::replace(node.inputs, old, name);
    std::ranges::replace(node.outputs, old, name);
  }
  return name;
}

Flow Writer::finish(Flow result, const Name& name) {
  if (result.name.empty()) {
    result.channels_first =
        renamed(result.channels_first, name + std::string(channels_first_suffix));
    result.name = transpose(result.channels_first, moved_last(axis_range(0, result.rank()), {1}));
  }
  result.name = renamed(result.name, name);
  return result;
}

int64_t fixed_length(const Flow& x, int axis, std::string_view what) {
  if (x.shape[axis] == open)
    fail("\"{}\" has shape {}, but its {} must be fixed", x.name, to_string(x.shape), what);
  return x.shape[axis];
}

}  // namespace runnel::builder
