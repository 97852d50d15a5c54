#include "ops/onnx/call.h"

#include <algorithm>

#include "graph/fail.h"
#include "graph/limits.h"
#include "graph/onnx_types.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"

namespace runnel::onnx {

Sequence Sequence::appended(Value item) const {
  Sequence longer =
      length_ == store_->size() ? *this : Sequence(Values(items().begin(), items().end()));
  longer.store_->push_back(item);
  ++longer.length_;
  return longer;
}

Operand::Operand(Value value)
    : tensor(value), is_float16(value && value.type() == DataType::float16) {
  if (is_float16) tensor = ops::cast(value, DataType::float32);
}

Value Operand::as_declared() const {
  if (!is_float16) return tensor;
  const bool was_widened =
      tensor.made_by<ops::Cast>() && tensor.input().type() == DataType::float16;
  return was_widened ? tensor.input() : ops::cast(tensor, DataType::float16);
}

bool Call::has_input(size_t index) const {
  return index < inputs_.size() && (inputs_[index].tensor || inputs_[index].sequence);
}

const Operand& Call::operand(size_t index) const {
  if (!has_input(index)) fail("input {} is required but missing", index);
  return inputs_[index];
}

Value Call::input(size_t index) const {
  const Value value = operand(index).tensor;
  if (!value) fail("input \"{}\" is a sequence, but must be a tensor", input_name(index));
  return value;
}

Value Call::input_of_rank(size_t index, int lowest, int highest) const {
  const Value value = input(index);
  if (value.rank() < lowest || value.rank() > highest) {
    const bool is_short = value.rank() < lowest;
    fail("input \"{}\" has shape {}, but its rank must be {}{}", input_name(index),
         to_string(value.shape()),
         lowest == highest ? ""
         : is_short        ? "at least "
                           : "at most ",
         is_short ? lowest : highest);
  }
  return value;
}

Value Call::floating_input(size_t index) const {
  const Value value = input(index);
  if (!is_floating(value.type())) {
    fail("input \"{}\" is {}, but must be floating-point", input_name(index),
         name_of(value.type()));
  }
  return value;
}

Value Call::scalar_input(size_t index) const {
  const Value value = input(index);
  if (value.size() != 1) {
    fail("input \"{}\" has shape {}, but must hold one element", input_name(index),
         to_string(value.shape()));
  }
  return ops::reshape(value, {});
}

Values Call::inputs() const {
  Values values{input(0)};
  for (size_t index = 1; index < input_count(); ++index) values.push_back(input(index));
  return values;
}

const Sequence& Call::sequence(size_t index) const {
  const auto& items = operand(index).sequence;
  if (!items) fail("input \"{}\" is a tensor, but must be a sequence", input_name(index));
  return *items;
}

DataType Call::declared_type(size_t index) const {
  return operand(index).is_float16 ? DataType::float16 : input(index).type();
}

Value Call::constant(size_t index) const {
  const Value value = input(index);
  if (!value.is_constant()) throw ConstantNeeded{value, input_name(index)};
  if (value.size() > limits::table_size) {
    fail("input \"{}\" has {} elements, and the limit is {}", input_name(index), value.size(),
         limits::table_size);
  }
  return value;
}

std::vector<int64_t> Call::constant_integers(size_t index) const {
  return ops::evaluate_integers(constant(index));
}

std::vector<double> Call::constant_numbers(size_t index) const {
  return ops::evaluate_numbers(constant(index));
}

int64_t Call::constant_integer(size_t index) const {
  constant(index);
  return ops::evaluate_integers(scalar_input(index))[0];
}

double Call::constant_number(size_t index) const {
  constant(index);
  return ops::evaluate_numbers(scalar_input(index))[0];
}

const Attribute& Call::any_attribute(std::string_view name) const {
  const auto found = node().attributes.find(name);
  if (found == node().attributes.end()) fail("attribute \"{}\" is required but missing", name);
  return found->second;
}

void Call::refuse_type_of(std::string_view name) {
  fail("attribute \"{}\" has the wrong type", name);
}

DataType Call::type(std::string_view name, std::optional<DataType> fallback) const {
  // Zero is ONNX's "undefined".
  if (fallback && integer(name, 0) == 0) return *fallback;
  const int64_t code = attribute<int64_t>(name);
  if (const auto known = type_numbered(code)) return *known;
  unsupported("type {} is not supported", name_of_type_numbered(code));
}

int Call::axis(int rank, int64_t fallback) const {
  return resolve_axis(integer("axis", fallback), rank);
}

std::optional<std::vector<int64_t>> Call::integers_or_input(std::string_view name,
                                                            size_t index) const {
  if (has(name) && has_input(index)) fail("\"{}\" is both an attribute and an input", name);
  if (has(name)) return integers(name);
  if (has_input(index)) return constant_integers(index);
  return {};
}

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Axes resolve_axes(const std::vector<int64_t>& axes, int rank) {
  Axes resolved;
  for (int64_t given : axes) {
    const int axis = resolve_axis(given, rank);
    if (std::ranges::contains(resolved, axis)) fail("axis {} is given twice", axis);
    resolved.push_back(axis);
  }
  return resolved;
}

}  // namespace runnel::onnx
