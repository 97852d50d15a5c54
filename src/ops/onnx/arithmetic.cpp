// Arithmetic, comparison, logic and conversion of each element.
#include <limits>

#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

template <Function function>
Operands unary(const Call& call) {
  return {map(function, call.input(0))};
}

template <Function function>
Operands floating(const Call& call) {
  return {map(function, call.floating_input(0))};
}

template <Function function>
Operands binary(const Call& call) {
  return {map(function, call.input(0), call.input(1))};
}

template <Function function>
Operands swapped(const Call& call) {
  return {map(function, call.input(1), call.input(0))};
}

template <Function function>
Operands variadic(const Call& call) {
  Value result = call.input(0);
  for (size_t index = 1; index < call.input_count(); ++index) {
    result = map(function, result, call.input(index));
  }
  return {result};
}

Operands mean_of_inputs(const Call& call) {
  return {variadic<Function::add>(call)[0].tensor / static_cast<double>(call.input_count())};
}

Operands reciprocal(const Call& call) { return {1.0 / call.floating_input(0)}; }

Operands tangent(const Call& call) {
  const Value x = call.floating_input(0);
  return {map(Function::sin, x) / map(Function::cos, x)};
}

Operands error_function(const Call& call) {
  const Value x = call.input(0);
  if (is_floating(x.type())) return {map(Function::erf, x)};
  return {cast(map(Function::erf, cast(x, DataType::float64)), x.type())};
}

Operands power(const Call& call) {
  const Value base = call.input(0), exponent = call.input(1);
  DataType common = base.type();
  if (!is_floating(base.type()) && exponent.type() != base.type()) {
    common = is_floating(exponent.type()) ? DataType::float64 : DataType::int64;
  }
  return {cast(map(Function::pow, cast(base, common), cast(exponent, common)), base.type())};
}

Operands modulo(const Call& call) {
  return call.flag("fmod") ? binary<Function::remainder>(call) : binary<Function::modulo>(call);
}

Operands clip(const Call& call) {
  Value x = call.input(0);
  if (call.has("min")) x = map(Function::max, x, call.attribute<float>("min"));
  if (call.has_input(1)) x = map(Function::max, x, call.scalar_input(1));
  if (call.has("max")) x = map(Function::min, x, call.attribute<float>("max"));
  if (call.has_input(2)) x = map(Function::min, x, call.scalar_input(2));
  return {x};
}

Operands negation(const Call& call) { return {logical_not(call.input(0))}; }

Operands exclusive_or(const Call& call) {
  return {logical_not(map(Function::equal, call.input(0), call.input(1)))};
}

Operands where(const Call& call) { return {select(call.input(0), call.input(1), call.input(2))}; }

Operands is_nan(const Call& call) {
  const Value x = call.floating_input(0);
  return {logical_not(map(Function::equal, x, x))};
}

Operands is_infinite(const Call& call) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  const Value x = call.floating_input(0);
  const bool negative = call.flag("detect_negative", true);
  const bool positive = call.flag("detect_positive", true);
  if (!negative && !positive) return {filled(call.graph(), DataType::boolean, x.shape(), 0)};
  if (negative && positive) return {map(Function::equal, map(Function::abs, x), infinity)};
  return {map(Function::equal, x, positive ? infinity : -infinity)};
}

Operands convert(const Call& call, DataType type) {
  return {type == call.declared_type(0) ? call.operand(0) : cast(call.input(0), type)};
}

Operands cast_to(const Call& call) { return convert(call, call.type("to")); }

Operands cast_like(const Call& call) { return convert(call, call.declared_type(1)); }

constexpr std::string_view only_float8 =
    "`saturate` and `round_mode` concern only 8-bit floats, which are refused.";

constexpr Operator arithmetic_table[] = {
    {"Abs", unary<Function::abs>, 1},
    {"Add", binary<Function::add>, 2},
    {"And", binary<Function::min>, 2},
    {"Atan", floating<Function::atan>, 1},
    {"Cast", cast_to, 1, "to=TYPE saturate round_mode", only_float8, Operator::no_input},
    {"CastLike", cast_like, 2, "saturate round_mode", only_float8, Operator::no_input},
    {"Ceil", floating<Function::ceil>, 1},
    {"Clip", clip, 3, "min max"},
    {"Cos", floating<Function::cos>, 1},
    {"Div", binary<Function::divide>, 2, "", "An integer divided by zero gives 0."},
    {"Equal", binary<Function::equal>, 2},
    {"Erf", error_function, 1},
    {"Exp", floating<Function::exp>, 1},
    {"Expm1", floating<Function::expm1>, 1},
    {"Floor", floating<Function::floor>, 1},
    {"Greater", swapped<Function::less>, 2},
    {"GreaterOrEqual", swapped<Function::less_equal>, 2},
    {"IsInf", is_infinite, 1, "detect_negative detect_positive"},
    {"IsNaN", is_nan, 1},
    {"Less", binary<Function::less>, 2},
    {"LessOrEqual", binary<Function::less_equal>, 2},
    {"Log", floating<Function::log>, 1},
    {"Max", variadic<Function::max>, Operator::any_number},
    {"Mean", mean_of_inputs, Operator::any_number},
    {"Min", variadic<Function::min>, Operator::any_number},
    {"Mod", modulo, 2, "fmod=0|1"},
    {"Mul", binary<Function::multiply>, 2},
    {"Neg", unary<Function::negate>, 1},
    {"Not", negation, 1},
    {"Or", binary<Function::max>, 2},
    {"Pow", power, 2},
    {"Reciprocal", reciprocal, 1},
    {"Round", floating<Function::round>, 1},
    {"Sign", unary<Function::sign>, 1},
    {"Sin", floating<Function::sin>, 1},
    {"Sqrt", floating<Function::sqrt>, 1},
    {"Sub", binary<Function::subtract>, 2},
    {"Sum", variadic<Function::add>, Operator::any_number},
    {"Tan", tangent, 1},
    {"Where", where, 3, "", "", 1},
    {"Xor", exclusive_or, 2},
};

}  // namespace

Family arithmetic_family() { return {"Arithmetic, comparison and logic", arithmetic_table}; }

}  // namespace runnel::onnx
