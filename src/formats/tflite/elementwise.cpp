// Arithmetic, activations, comparisons and conversions.
#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

template <OnnxName op>
Names unary(Call& call) {
  return {call.quantised(call.graph.add(op.text, {call.real(0)}))};
}

template <OnnxName op>
Names binary(Call& call) {
  return {call.quantised(call.graph.add(op.text, {call.real(0), call.real(1)}))};
}

template <OnnxName op>
Names with_activation(Call& call) {
  enum Field { activation };
  const Name y = call.graph.add(op.text, {call.real(0), call.real(1)});
  return {call.quantised(call.activated(y, activation))};
}

/// Quantising keeps order, so these work on stored values.
template <OnnxName op>
Names extreme(Call& call) {
  return {call.graph.add(op.text, {call.stored_like_output(0), call.stored_like_output(1)})};
}

template <int low, int high>
Names bounded(Call& call) {
  return {call.quantised(call.clipped(call.real(0), low, high))};
}

Names leaky_relu(Call& call) {
  enum Field { slope };
  return {call.quantised(
      call.graph.add("LeakyRelu", {call.real(0)}, {{"alpha", call.options.scalar<float>(slope)}}))};
}

Names gelu(Call& call) {
  enum Field { is_approximate };
  const char* form = call.options.flag(is_approximate) ? "tanh" : "none";
  return {call.quantised(call.graph.add("Gelu", {call.real(0)}, {{"approximate", form}}))};
}

Names reciprocal_root(Call& call) {
  return {call.quantised(call.graph.add("Reciprocal", {call.graph.add("Sqrt", {call.real(0)})}))};
}

Names squared(Call& call, const Name& x) { return {call.quantised(call.graph.add("Mul", {x, x}))}; }
Names square(Call& call) { return squared(call, call.real(0)); }
Names squared_difference(Call& call) {
  return squared(call, call.graph.add("Sub", {call.real(0), call.real(1)}));
}

Names floor_division(Call& call) {
  GraphBuilder& graph = call.graph;
  const Name x = call.stored(0), y = call.stored(1);
  if (is_floating(call.input(0).type())) return {graph.add("Floor", {graph.add("Div", {x, y})})};
  return {graph.add("Div", {graph.add("Sub", {x, graph.add("Mod", {x, y})}), y})};
}

Names floor_modulo(Call& call) {
  GraphBuilder& graph = call.graph;
  const Name x = call.stored(0), y = call.stored(1);
  const DataType type = call.input(0).type();
  if (!is_floating(type)) return {graph.add("Mod", {x, y})};
  // ONNX's float remainder has the sign of x, and this one has the sign of y.
  const Name rest = graph.add("Mod", {x, y}, {{"fmod", 1}});
  const Name signed_like_y = graph.add("Mul", {rest, graph.add("Sign", {y})});
  const Name is_opposed = graph.add("Less", {signed_like_y, graph.number(0, type)});
  return {graph.add("Where", {is_opposed, graph.add("Add", {rest, y}), rest})};
}

Names sum_of_all(Call& call) {
  Name sum = call.real(0);
  for (size_t index = 1; index < call.input_count(); ++index) {
    sum = call.graph.add("Add", {sum, call.real(index)});
  }
  return {call.quantised(sum)};
}

Names not_equal(Call& call) { return {call.graph.add("Not", binary<"Equal">(call))}; }

Names select_where(Call& call, const Name& condition) {
  return {
      call.graph.add("Where", {condition, call.stored_like_output(1), call.stored_like_output(2)})};
}

Names select_elements(Call& call) { return select_where(call, call.stored(0)); }

/// In the older operator a vector of conditions chooses whole rows.
Names select_elements_or_rows(Call& call) {
  Shape column(call.input(1).checked_shape().size(), 1);
  if (call.input(0).rank() != 1 || column.size() < 2) return select_elements(call);
  column[0] = -1;
  return select_where(call, call.graph.reshape(call.stored(0), column));
}

Names cast(Call& call) { return {call.graph.cast(call.stored(0), call.output().type())}; }

Names quantise(Call& call) {
  if (!quantisation_of(call.output())) fail("its output has no scale");
  return {call.quantised(call.real(0))};
}

/// Sparse weights are values like any other, and stay sparse.
Names densify(Call& call) { return {call.stored(0)}; }

Names dequantise(Call& call) {
  if (call.input(0).type() == DataType::float16) return cast(call);
  if (!quantisation_of(call.input(0))) fail("its input has no scale");
  return {call.real(0)};
}

constexpr Operator elementwise_table[] = {
    {"ABS", unary<"Abs">},
    {"ADD", with_activation<"Add">, 11},
    {"ADD_N", sum_of_all},
    {"CAST", cast},
    {"CEIL", unary<"Ceil">},
    {"COS", unary<"Cos">},
    {"DENSIFY", densify},
    {"DEQUANTIZE", dequantise},
    {"DIV", with_activation<"Div">, 29},
    {"ELU", unary<"Elu">},
    {"EQUAL", binary<"Equal">},
    {"EXP", unary<"Exp">},
    {"FLOOR", unary<"Floor">},
    {"FLOOR_DIV", floor_division},
    {"FLOOR_MOD", floor_modulo},
    {"GELU", gelu, 116},
    {"GREATER", binary<"Greater">},
    {"GREATER_EQUAL", binary<"GreaterOrEqual">},
    {"HARD_SWISH", unary<"HardSwish">},
    {"LEAKY_RELU", leaky_relu, 75},
    {"LESS", binary<"Less">},
    {"LESS_EQUAL", binary<"LessOrEqual">},
    {"LOG", unary<"Log">},
    {"LOGICAL_AND", binary<"And">},
    {"LOGICAL_NOT", unary<"Not">},
    {"LOGICAL_OR", binary<"Or">},
    {"LOGISTIC", unary<"Sigmoid">},
    {"MAXIMUM", extreme<"Max">},
    {"MINIMUM", extreme<"Min">},
    {"MUL", with_activation<"Mul">, 21},
    {"NEG", unary<"Neg">},
    {"NOT_EQUAL", not_equal},
    {"POW", binary<"Pow">},
    {"PRELU", binary<"PRelu">},
    {"QUANTIZE", quantise},
    {"RELU", unary<"Relu">},
    {"RELU6", bounded<0, 6>},
    {"RELU_0_TO_1", bounded<0, 1>},
    {"RELU_N1_TO_1", bounded<-1, 1>},
    {"ROUND", unary<"Round">},
    {"RSQRT", reciprocal_root},
    {"SELECT", select_elements_or_rows},
    {"SELECT_V2", select_elements},
    {"SIGN", unary<"Sign">},
    {"SIN", unary<"Sin">},
    {"SQRT", unary<"Sqrt">},
    {"SQUARE", square},
    {"SQUARED_DIFFERENCE", squared_difference},
    {"SUB", with_activation<"Sub">, 28},
    {"TANH", unary<"Tanh">},
};

}  // namespace

Operators elementwise_operators() { return elementwise_table; }

}  // namespace runnel::tflite
