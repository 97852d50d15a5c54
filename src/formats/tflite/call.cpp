#include "formats/tflite/call.h"

#include <algorithm>
#include <cmath>

#include "graph/fail.h"
#include "graph/shape.h"

namespace runnel::tflite {

const Quantisation* quantisation_of(const FileTensor& tensor) {
  if (!tensor.quantisation) return nullptr;
  const auto& [scales, zero_points, axis] = *tensor.quantisation;
  if (is_floating(tensor.type())) return nullptr;
  const bool is_per_axis = scales.size() > 1;
  if (zero_points.size() != scales.size() ||
      (is_per_axis &&
       (axis < 0 || axis >= tensor.rank() || tensor.shape[axis] != std::ssize(scales)))) {
    fail("tensor \"{}\" has shape {}, but {} scales and {} zero points along axis {}", tensor.name,
         to_string(tensor.shape), scales.size(), zero_points.size(), axis);
  }
  for (const float scale : scales) {
    // A channel of weights that are all zero may have a scale of 0.
    if (!std::isfinite(scale) || scale < 0) {
      fail("tensor \"{}\" has a scale of {}", tensor.name, scale);
    }
  }
  const Tensor held =
      Tensor::of({std::ssize(zero_points)}, zero_points).cast(tensor.type()).cast(DataType::int64);
  if (!std::ranges::equal(held.values<int64_t>(), zero_points)) {
    fail("tensor \"{}\" has a zero point that {} cannot hold", tensor.name, name_of(tensor.type()));
  }
  return &*tensor.quantisation;
}

bool Call::has_input(size_t index) const {
  return index < input_count() && op_.inputs[index] != omitted;
}

int64_t Call::position(size_t index) const {
  if (!has_input(index)) fail("input {} is required but missing", index);
  return op_.inputs[index];
}

const FileTensor& Call::input(size_t index) const {
  return scope.subgraph().tensors[position(index)];
}

const FileTensor& Call::input_of_rank(size_t index, int rank) const {
  const FileTensor& tensor = input(index);
  if (tensor.rank() != rank) {
    fail("input \"{}\" has shape {}, but needs {} axes", tensor.name, to_string(tensor.shape),
         rank);
  }
  tensor.checked_shape();
  return tensor;
}

const FileTensor& Call::output(size_t index) const {
  if (index >= output_count()) fail("output {} is required but missing", index);
  return scope.subgraph().tensors[op_.outputs[index]];
}

const FileTensor* Call::intermediate(size_t index) const {
  return index < op_.intermediates.size() ? &scope.subgraph().tensors[op_.intermediates[index]]
                                          : nullptr;
}

Name Call::stored(size_t index) {
  input(index).type();
  return value(index);
}

Name Call::real_transposed(size_t index, const Shape& order) {
  // The integers move first, so that DequantizeLinear stands next to the operator that it serves.
  const Name moved = graph.transpose(stored(index), order);
  const Quantisation* stated = quantisation_of(input(index));
  if (!stated) return moved;
  Quantisation quantisation = *stated;
  quantisation.axis = std::ranges::find(order, stated->axis) - order.begin();
  return dequantised(moved, input(index).type(), quantisation);
}

Name Call::stored_like_output(size_t index) {
  const FileTensor& tensor = input(index);
  const bool differs =
      tensor.quantisation && output().quantisation && tensor.quantisation != output().quantisation;
  return differs ? quantised(real(index)) : stored(index);
}

Name Call::stored_zero() {
  const Quantisation* quantisation = quantisation_of(output());
  const int64_t zero = quantisation ? quantisation->zero_points[0] : 0;
  return graph.number(static_cast<double>(zero), output().type());
}

Names Call::parameters(DataType type, const Quantisation& quantisation) {
  const int64_t count = std::ssize(quantisation.scales);
  const Shape shape = count == 1 ? Shape{} : Shape{count};
  return {graph.constant(Tensor::of(shape, quantisation.scales)),
          graph.constant(Tensor::of(shape, quantisation.zero_points).cast(type))};
}

Name Call::dequantised(const Name& x, const FileTensor& tensor) {
  const Quantisation* quantisation = quantisation_of(tensor);
  return quantisation ? dequantised(x, tensor.type(), *quantisation) : x;
}

Name Call::dequantised(const Name& x, DataType type, const Quantisation& quantisation) {
  const Names pair = parameters(type, quantisation);
  Attributes attributes;
  if (quantisation.scales.size() > 1) attributes["axis"] = quantisation.axis;
  return graph.add("DequantizeLinear", {x, pair[0], pair[1]}, std::move(attributes));
}

Name Call::quantised(const Name& x, const FileTensor& tensor) {
  const DataType type = tensor.type();
  const Quantisation* quantisation = quantisation_of(tensor);
  if (!quantisation) return x;
  if (quantisation->scales.size() > 1) unsupported("an output that is quantised per channel");
  const Names pair = parameters(type, *quantisation);
  return graph.add("QuantizeLinear", {x, pair[0], pair[1]});
}

Name Call::clipped(const Name& x, double low, double high) {
  const DataType type = quantisation_of(output()) ? DataType::float32 : output().type();
  return graph.add("Clip", {x, graph.number(low, type), graph.number(high, type)});
}

Name Call::activated(const Name& x, int field) {
  const auto code = options.scalar<uint8_t>(field);
  switch (static_cast<Activation>(code)) {
    case Activation::none: return x;
    case Activation::relu: return graph.add("Relu", {x});
    case Activation::relu_within_1: return clipped(x, -1, 1);
    case Activation::relu6: return clipped(x, 0, 6);
    case Activation::tanh: return graph.add("Tanh", {x});
    case Activation::sign_bit: unsupported("fused activation SIGN_BIT");
  }
  unsupported("fused activation {}", code);
}

std::optional<Shape> Call::known_integers(size_t index) const {
  const FileTensor& tensor = input(index);
  if (is_floating(tensor.type())) {
    fail("input \"{}\" is {}, but must be an integer", tensor.name, name_of(tensor.type()));
  }
  // An empty tensor may only be one whose length was not known at conversion.
  if (tensor.data.empty() && (!tensor.is_constant() || scope.is_written(position(index))))
    return {};
  scope.translation().ledger.spend(tensor.data.size() * sizeof(int64_t));
  const Tensor elements = tensor.elements().cast(DataType::int64);
  Shape values;
  // No axis is longer than this, and sums of such numbers cannot overflow.
  for (const int64_t each : elements.values<int64_t>()) {
    values.push_back(std::clamp(each, before_start, past_end));
  }
  return values;
}

Shape Call::constant_integers(size_t index) const {
  std::optional<Shape> values = known_integers(index);
  if (!values) unsupported("a computed input {}", index);
  return std::move(*values);
}

int64_t Call::constant_integer(size_t index) const {
  const Shape values = constant_integers(index);
  if (values.size() != 1) {
    fail("input \"{}\" has {} elements, but needs 1", input(index).name, values.size());
  }
  return values[0];
}

Name Call::integer_list(size_t index) {
  if (const std::optional<Shape> values = known_integers(index)) return graph.integers(*values);
  const Name wide = graph.cast(stored(index), DataType::int64);
  return input(index).rank() == 1 ? wide : graph.reshape(wide, {-1});
}

}  // namespace runnel::tflite
