// The operators that ONNX Runtime's quantiser writes in its own domain. Each is restated in ONNX's
// operators, in the form from which the integer passes make their kernels.
#include "ops/onnx/compose.h"
#include "ops/onnx/quantised.h"

namespace runnel::onnx {
namespace {

/// An input of the restated operator, and the input of the node that errors should name for it.
struct Argument {
  Operand value;
  size_t source;
};

/// Expands one of ONNX's operators with the node's attributes.
Operands restated(const Call& call, std::string op, const std::vector<Argument>& arguments,
                  int opset = 13) {
  SourceNode node{.op = std::move(op), .opset = opset, .attributes = call.node().attributes};
  Operands inputs;
  for (const auto& [value, source] : arguments) {
    node.inputs.push_back(value.tensor ? call.input_name(source) : "");
    inputs.emplace_back(value);
  }
  const NeededNode needed{&node, {}};
  return expand(*find_operator(node), Call(needed, inputs, call.graph()));
}

Argument given(const Call& call, size_t index) {
  return {call.has_input(index) ? call.operand(index) : Operand(), index};
}

/// The output's scale and zero point are the inputs from `scale_index`.
Operands like_first_input(const Call& call, Value real, size_t scale_index) {
  return {integer_output(call, real, scale_index, call.input(0).type())};
}

template <Function function>
Operands quantised_binary(const Call& call) {
  return like_first_input(call, map(function, real_input(call, 0), real_input(call, 3)), 6);
}

constexpr std::string_view prefix = "QLinear";
constexpr size_t unary_scale = 3;

/// QLinearX is ONNX's X, perhaps with the channels last.
Operands quantised_unary(const Call& call) {
  Value x = real_input(call, 0);
  const bool is_moved = call.flag("channels_last") && x.rank() > 1;
  if (is_moved) x = move_axis(x, x.rank() - 1, 1);
  const Value y = restated(call, call.node().op.substr(prefix.size()), {{x, 0}})[0].tensor;
  return like_first_input(call, is_moved ? move_axis(y, 1, y.rank() - 1) : y, unary_scale);
}

Operands quantised_softmax(const Call& call) {
  // Its default axis is the last, over which every opset's Softmax does the same.
  const bool is_old = call.has("axis") && call.attribute<int64_t>("opset") < 13;
  return like_first_input(
      call, restated(call, "Softmax", {{real_input(call, 0), 0}}, is_old ? 11 : 13)[0].tensor,
      unary_scale);
}

Operands quantised_concatenate(const Call& call) {
  std::vector<Argument> parts;
  const DataType type = call.input(2).type();
  for (size_t index = 2; index < call.input_count(); index += 3)
    parts.push_back({real_input(call, index), index});
  return {integer_output(call, restated(call, "Concat", parts)[0].tensor, 0, type)};
}

Operands quantised_where(const Call& call) {
  const Value chosen =
      restated(call, "Where",
               {given(call, 0), {real_input(call, 1), 1}, {real_input(call, 4), 4}})[0]
          .tensor;
  return {integer_output(call, chosen, 7, call.input(1).type())};
}

Operands quantised_general_product(const Call& call) {
  enum Input { left, left_scale, right = 3, right_scale, bias = 6, scale };
  const Value weights = real_input(call, right, call.flag("transB") ? 0 : 1);
  Value y = restated(call, "Gemm", {{real_input(call, left), left}, {weights, right}})[0].tensor;
  if (call.has_input(bias)) {
    const Value step = call.scalar_input(left_scale) * aligned_parameter(call, right_scale, y, -1);
    y = y + cast(call.input(bias), DataType::float32) * step * call.real("alpha", 1);
  }
  return call.has_input(scale) ? like_first_input(call, y, scale) : Operands{y};
}

/// Integers times input 1, as floats.
struct ScaledProduct {
  Argument left, left_zero;
  Value left_scale;
  size_t right_scale, right_zero, bias;
};

Operands scaled_product(const Call& call, const ScaledProduct& inputs) {
  const Value sums =
      restated(call, "MatMulInteger",
               {inputs.left, given(call, 1), inputs.left_zero, given(call, inputs.right_zero)})[0]
          .tensor;
  const Value y = cast(sums, DataType::float32) *
                  (inputs.left_scale * aligned_parameter(call, inputs.right_scale, sums, -1));
  return {call.has_input(inputs.bias) ? y + call.input(inputs.bias) : y};
}

Operands product_to_float(const Call& call) {
  return scaled_product(call, {given(call, 0), given(call, 4), call.floating_input(2), 3, 5, 6});
}

Operands dynamic_product(const Call& call) {
  const Operands x = restated(call, "DynamicQuantizeLinear", {given(call, 0)});
  return scaled_product(call, {{x[0].tensor, 0}, {x[2].tensor, 0}, x[1].tensor, 2, 3, 4});
}

Operands dynamic_lstm(const Call& call) {
  constexpr size_t lstm_input_count = 8;
  std::vector<Argument> arguments;
  for (size_t index = 0; index < lstm_input_count; ++index) arguments.push_back(given(call, index));
  for (const size_t index : {1, 2}) {
    // The weights are stored transposed, with a scale for each direction or each of its rows.
    const auto parameter = [&](size_t offset) {
      return align_to_axis(call.input_of_rank(lstm_input_count + 2 * (index - 1) + offset, 1, 2), 0,
                           3);
    };
    arguments[index].value =
        to_reals(transpose(call.input_of_rank(index, 3, 3), {0, 2, 1}), parameter(0), parameter(1));
  }
  return restated(call, "LSTM", arguments);
}

Operands conversion(const Call& call) {
  return restated(call, call.node().op, {given(call, 0), given(call, 1), given(call, 2)});
}

constexpr Operator microsoft_table[] = {
    {"com.microsoft.DequantizeLinear", conversion, 3, "axis", "", Operator::no_input},
    {"com.microsoft.DynamicQuantizeLSTM", dynamic_lstm, 12,
     "activation_alpha activation_beta activations clip direction=forward|reverse|bidirectional "
     "hidden_size input_forget",
     "Runs in float on the dequantised weights: its input and hidden state are not rounded."},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_product, 5},
    {"com.microsoft.MatMulIntegerToFloat", product_to_float, 7, "", "", 2},
    {"com.microsoft.QGemm", quantised_general_product, 9, "alpha transA transB"},
    {"com.microsoft.QLinearAdd", quantised_binary<Function::add>, 8},
    {"com.microsoft.QLinearAveragePool", quantised_unary, 5,
     "auto_pad=NOTSET|SAME_UPPER|SAME_LOWER|VALID ceil_mode channels_last count_include_pad "
     "kernel_shape pads strides"},
    {"com.microsoft.QLinearConcat", quantised_concatenate, Operator::any_number, "axis"},
    {"com.microsoft.QLinearGlobalAveragePool", quantised_unary, 5, "channels_last"},
    {"com.microsoft.QLinearLeakyRelu", quantised_unary, 5, "alpha"},
    {"com.microsoft.QLinearMul", quantised_binary<Function::multiply>, 8},
    {"com.microsoft.QLinearSigmoid", quantised_unary, 5},
    {"com.microsoft.QLinearSoftmax", quantised_softmax, 5, "axis opset"},
    {"com.microsoft.QLinearWhere", quantised_where, 9},
    {"com.microsoft.QuantizeLinear", conversion, 3, "axis"},
};

}  // namespace

Family microsoft_family() { return {"ONNX Runtime's quantised operators", microsoft_table}; }

}  // namespace runnel::onnx
