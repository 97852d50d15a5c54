#include <numbers>

#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

template <Function function>
Operands primitive(const Call& call) {
  return {map(function, call.floating_input(0))};
}

Operands relu(const Call& call) { return {map(Function::max, call.input(0), 0)}; }

Operands leaky_relu(const Call& call) {
  return {map(Function::leaky, call.floating_input(0), call.real("alpha", 0.01f))};
}

Operands parametric_relu(const Call& call) {
  const Value x = call.input(0);
  Value slope = call.input(1);
  // Before opset 7 a vector of slopes runs along the channels.
  if (call.opset() < 7 && slope.rank() == 1 && x.rank() > 1) {
    slope = align_to_axis(slope, 1, x.rank());
  }
  return {map(Function::leaky, x, slope)};
}

Operands thresholded_relu(const Call& call) {
  const Value x = call.floating_input(0);
  const Value threshold = scalar_like(x, call.real("alpha", 1));
  return {select(map(Function::less, threshold, x), x, scalar_like(x, 0))};
}

/// x, or alpha * (e^exponent - 1) where x is negative.
Value exponential_unit(Value x, Value exponent, float alpha) {
  return select(map(Function::less, x, 0), map(Function::expm1, exponent) * alpha, x);
}

Operands elu(const Call& call) {
  const Value x = call.floating_input(0);
  return {exponential_unit(x, x, call.real("alpha", 1))};
}

Operands selu(const Call& call) {
  const Value x = call.floating_input(0);
  return {exponential_unit(x, x, call.real("alpha", 1.6732632f)) * call.real("gamma", 1.050701f)};
}

Operands celu(const Call& call) {
  const Value x = call.floating_input(0);
  const float alpha = call.real("alpha", 1);
  return {exponential_unit(x, x / alpha, alpha)};
}

Operands gelu(const Call& call) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  const Value x = call.floating_input(0);
  if (call.text("approximate", "none") == "none") {
    return {x * (map(Function::erf, x * (1 / sqrt2)) * 0.5 + 0.5)};
  }
  // (1 + tanh(u)) / 2 is sigmoid(2u), which also keeps its precision in the negative tail.
  constexpr double linear = 2 * sqrt2 * inv_sqrtpi, cubic = linear * 0.044715;
  return {x * map(Function::sigmoid, x * (map(Function::square, x) * cubic + linear))};
}

Operands hard_sigmoid(const Call& call) {
  const Value x = call.floating_input(0);
  return {clamp(x * call.real("alpha", 0.2f) + call.real("beta", 0.5f), 0, 1)};
}

Operands hard_swish(const Call& call) {
  const Value x = call.floating_input(0);
  return {x * clamp(x * (1.0 / 6) + 0.5, 0, 1)};
}

Operands swish(const Call& call) {
  const Value x = call.floating_input(0);
  return {x * map(Function::sigmoid, x * call.real("alpha", 1))};
}

Operands mish(const Call& call) {
  const Value x = call.floating_input(0);
  return {x * map(Function::tanh, map(Function::softplus, x))};
}

Operands softsign(const Call& call) {
  const Value x = call.floating_input(0);
  return {x / (map(Function::abs, x) + 1)};
}

Operands dropout(const Call& call) {
  const bool is_training = call.has_input(2) && call.constant_integer(2) != 0;
  if (is_training && (!call.has_input(1) || call.constant_number(1) != 0)) {
    unsupported("training mode drops elements at random; export the model for inference");
  }
  const Value x = call.input(0);
  if (!call.wants(1)) return {x};
  return {x, filled(call.graph(), call.opset() < 10 ? x.type() : DataType::boolean, x.shape(), 1)};
}

constexpr Operator activation_table[] = {
    {"Celu", celu, 1, "alpha"},
    {"Dropout", dropout, 3, "ratio seed", "Training mode is refused unless the ratio is 0."},
    {"Elu", elu, 1, "alpha"},
    {"Gelu", gelu, 1, "approximate=none|tanh"},
    {"HardSigmoid", hard_sigmoid, 1, "alpha beta"},
    {"HardSwish", hard_swish, 1},
    {"LeakyRelu", leaky_relu, 1, "alpha"},
    {"Mish", mish, 1},
    {"PRelu", parametric_relu, 2},
    {"Relu", relu, 1},
    {"Selu", selu, 1, "alpha gamma"},
    {"Sigmoid", primitive<Function::sigmoid>, 1},
    {"Softplus", primitive<Function::softplus>, 1},
    {"Softsign", softsign, 1},
    {"Swish", swish, 1, "alpha"},
    {"Tanh", primitive<Function::tanh>, 1},
    {"ThresholdedRelu", thresholded_relu, 1, "alpha"},
};

}  // namespace

Family activation_family() { return {"Activations", activation_table}; }

}  // namespace runnel::onnx
