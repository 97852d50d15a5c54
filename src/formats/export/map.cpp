#include <map>

#include "formats/export/exporter.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"

namespace runnel::exporting {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// The function in terms of others, where ONNX has no operator for it on these operands.
Value spelled_out(Function function, const Values& inputs) {
  const Value a = inputs[0], b = inputs.back();
  if (function == Function::expm1) return map(Function::exp, a) - 1.0;
  if (function == Function::wrap_index) return select(map(Function::less, a, 0.0), a + b, a);
  if (function == Function::modulo && is_floating(a.type()))
    return a - map(Function::floor, a / b) * b;
  if (function == Function::leaky &&
      (a.type() != DataType::float32 || broadcast_shapes(a.shape(), b.shape()) != a.shape())) {
    return select(map(Function::less, a, 0.0), a * b, a);
  }
  // ONNX Runtime chooses between few types, and orders no bools.
  const bool is_narrow = size_of(b.type()) < 4;
  if ((function == Function::select && is_narrow) ||
      (b.type() == DataType::boolean &&
       (function == Function::less || function == Function::less_equal))) {
    Values wide = inputs;
    for (size_t i = inputs.size() - 2; i < inputs.size(); ++i)
      wide[i] = cast(inputs[i], DataType::float32);
    return cast(map(function, wide), b.type());
  }
  return {};
}

}  // namespace

Names write_map(Exporter& exporter, Node& node) {
  static const std::map<Function, const char*> operators = {{Function::identity, "Identity"},
                                                            {Function::negate, "Neg"},
                                                            {Function::abs, "Abs"},
                                                            {Function::sign, "Sign"},
                                                            {Function::floor, "Floor"},
                                                            {Function::ceil, "Ceil"},
                                                            {Function::round, "Round"},
                                                            {Function::sqrt, "Sqrt"},
                                                            {Function::exp, "Exp"},
                                                            {Function::log, "Log"},
                                                            {Function::sigmoid, "Sigmoid"},
                                                            {Function::tanh, "Tanh"},
                                                            {Function::softplus, "Softplus"},
                                                            {Function::erf, "Erf"},
                                                            {Function::sin, "Sin"},
                                                            {Function::cos, "Cos"},
                                                            {Function::atan, "Atan"},
                                                            {Function::add, "Add"},
                                                            {Function::subtract, "Sub"},
                                                            {Function::multiply, "Mul"},
                                                            {Function::divide, "Div"},
                                                            {Function::min, "Min"},
                                                            {Function::max, "Max"},
                                                            {Function::pow, "Pow"},
                                                            {Function::modulo, "Mod"},
                                                            {Function::leaky, "PRelu"},
                                                            {Function::equal, "Equal"},
                                                            {Function::less, "Less"},
                                                            {Function::less_equal, "LessOrEqual"},
                                                            {Function::select, "Where"}};
  const Function function = node.as<Map>()->function;
  if (const Value other = spelled_out(function, node.inputs)) return {exporter.name_of(other)};

  Names inputs;
  for (const Value input : node.inputs) inputs.push_back(exporter.name_of(input));
  const Value last = node.inputs.back();
  if (function == Function::square) return {exporter.add("Mul", {inputs[0], inputs[0]})};
  if (function == Function::remainder) return {exporter.add("Mod", inputs, {{"fmod", int64_t{1}}})};
  if (last.type() == DataType::boolean &&
      (function == Function::min || function == Function::max)) {
    return {exporter.add(function == Function::min ? "And" : "Or", inputs)};
  }
  // Runtimes fuse a Relu into the product before it, but not a Max.
  if (function == Function::max && last.type() == DataType::float32 &&
      uniform_number(last) == 0.0 && node.inputs[0].shape() == node.output().shape()) {
    return {exporter.add("Relu", {inputs[0]})};
  }
  return {exporter.add(operators.at(function), inputs)};
}

}  // namespace runnel::exporting
