// Layers that keep their input's shape, and the Lambda, which does by default.
#include <algorithm>
#include <cmath>

#include "api/builder/writer.h"
#include "ops/onnx/call.h"

namespace runnel::builder {
namespace {

/// x above the threshold, and slope * (x - threshold) up to it.
Name rectify(Writer& out, const layers::Activation& relu, float slope, Name x) {
  if (relu.threshold != 0 && slope != 0) {
    const Name threshold = out.number(relu.threshold);
    const Name below = out.add("Mul", {out.add("Sub", {x, threshold}), out.number(slope)});
    x = out.add("Where", {out.add("Greater", {x, threshold}), x, below});
  } else if (relu.threshold != 0) {
    x = out.add("ThresholdedRelu", {x}, {{"alpha", relu.threshold}});
  } else {
    x = slope != 0 ? out.add("LeakyRelu", {x}, {{"alpha", slope}}) : out.add("Relu", {x});
  }
  return relu.max_value ? out.add("Clip", {x, "", out.number(*relu.max_value)}) : x;
}

}  // namespace

float checked_slope(const layers::Activation& activation) {
  const std::string& function = activation.function;
  const bool rectifies = function == "relu" || function == "leaky_relu";
  if (!rectifies && (activation.max_value || activation.threshold != 0))
    fail("activation \"{}\" has no max_value or threshold", function);
  if (!rectifies && function != "hard_sigmoid" && activation.slope)
    fail("activation \"{}\" has no slope", function);
  if (function == "leaky_relu" && !activation.slope)
    fail("activation \"leaky_relu\" needs its slope, since each framework has a different default");
  const float slope = activation.slope.value_or(function == "hard_sigmoid" ? 0.2f : 0);
  if (!std::isfinite(slope) || !std::isfinite(activation.threshold) ||
      std::isnan(activation.max_value.value_or(0)))
    fail("the settings of activation \"{}\" must be numbers", function);
  return slope;
}

Name activate(Writer& out, const layers::Activation& activation, Name x, int64_t axis,
              DataType type) {
  const std::string& function = activation.function;
  const float slope = checked_slope(activation);
  if (function == "linear") return x;
  const bool is_plain_relu =
      function == "relu" && slope == 0 && activation.threshold == 0 && !activation.max_value;
  if (type != DataType::float32 && !(type == DataType::int32 && is_plain_relu))
    fail("activation \"{}\" does not take {}; only a plain relu takes int32", function,
         name_of(type));
  if (function == "relu" || function == "leaky_relu") return rectify(out, activation, slope, x);
  if (function == "sigmoid") return out.add("Sigmoid", {x});
  if (function == "tanh") return out.add("Tanh", {x});
  if (function == "hard_tanh") return out.add("Clip", {x, out.number(-1), out.number(1)});
  if (function == "hard_sigmoid")
    return out.add("HardSigmoid", {x}, {{"alpha", slope}, {"beta", 0.5f}});
  if (function == "softmax") return out.add("Softmax", {x}, {{"axis", axis}});
  fail(
      "there is no activation \"{}\"; there are linear, relu, leaky_relu, sigmoid, tanh, "
      "hard_tanh, hard_sigmoid and softmax",
      function);
}

Flow write(Writer& out, const layers::Activation& layer) {
  const Flow& x = out.input();
  if (x.channels_first.empty()) return {activate(out, layer, x.name, -1, x.type), x.type, x.shape};
  return out.from_channels_first(activate(out, layer, x.channels_first, 1), x.shape);
}

Flow write(Writer& out, const layers::Softmax& layer) {
  const Flow& x = out.float_input(1);
  return {activate(out, {"softmax"}, x.name, onnx::resolve_axis(layer.axis, x.rank())), x.type,
          x.shape};
}

Flow write(Writer& out, const layers::BatchNorm& layer) {
  const Flow& x = out.float_input(2);
  const int64_t channels = fixed_length(x, out.channel_axis(x), "number of channels");
  const auto vector = [&](const char* role, const Tensor& given) {
    return out.constant(role, out.weights(role, given, Shape{channels}));
  };
  const auto or_all = [&](const Tensor& given, float number) {
    return is_given(given) ? given : Tensor::of({channels}, std::vector<float>(channels, number));
  };
  const float epsilon = layer.epsilon.value_or(out.is_keras() ? 1e-3f : 1e-5f);
  const Names operands = {out.channels_first(x), vector("gamma", or_all(layer.gamma, 1)),
                          vector("beta", or_all(layer.beta, 0)), vector("mean", layer.mean),
                          vector("variance", layer.variance)};
  const Tensor variance = layer.variance.cast(DataType::float32);
  if (!std::ranges::all_of(variance.values<float>(),
                           [&](float each) { return each + epsilon > 0; }))
    fail("its variance plus epsilon must be positive; are the mean and the variance swapped?");
  return out.from_channels_first(out.add("BatchNormalization", operands, {{"epsilon", epsilon}}),
                                 x.shape);
}

Flow write(Writer& out, const layers::Merge& layer) {
  using enum layers::Merge::Kind;
  if (out.inputs.size() < 2 || (layer.kind == subtract && out.inputs.size() > 2))
    fail("it takes two inputs{}, not {}", layer.kind == subtract ? "" : " or more",
         out.inputs.size());
  const Flow& first = out.inputs[0];
  Flow y = {first.name, first.type, first.shape};
  for (const Flow& x : std::span(out.inputs).subspan(1)) {
    const auto fits = [](int64_t a, int64_t b) { return agree(a, b) || a == 1 || b == 1; };
    if (x.type != y.type || !std::ranges::equal(x.shape, y.shape, fits)) {
      fail("\"{}\" is {} {}, which does not go with {} {}", x.name, name_of(x.type),
           to_string(x.shape), name_of(y.type), to_string(y.shape));
    }
    std::ranges::transform(x.shape, y.shape, y.shape.begin(), [](int64_t a, int64_t b) {
      return a == 1 ? b : b == 1 ? a : std::max(a, b);
    });
    y.name = out.add(layer.kind == add        ? "Add"
                     : layer.kind == subtract ? "Sub"
                                              : "Mul",
                     {y.name, x.name});
  }
  y.name = activate(out, layer.activation, y.name, -1, y.type);
  return y;
}

Flow write(Writer& out, const layers::Lambda& layer) {
  const Flow& first = out.inputs.at(0);
  Flow y{.type = layer.output_type.value_or(first.type), .shape = first.shape};
  Shape stated(first.rank(), open);
  if (layer.output_shape) {
    stated = *layer.output_shape;
    stated.insert(stated.begin(), open);
    y.shape = stated;
    for (int axis = 0; axis < y.rank(); ++axis) {
      if (stated[axis] > 0) continue;
      if (stated[axis] != open || axis >= first.rank()) {
        fail("an output_shape of {} does not follow from \"{}\", which is {}",
             to_string(*layer.output_shape), first.name, to_string(first.shape));
      }
      y.shape[axis] = first.shape[axis];
    }
  }
  Names operands;
  for (const Flow& x : out.inputs) operands.push_back(x.name);
  y.name = out.add("Lambda", operands,
                   {{"function", layer.function.empty() ? out.name() : layer.function},
                    {"shape", stated},
                    {"to", static_cast<int64_t>(y.type)},
                    {"per_frame", int64_t{layer.per_frame}}});
  out.use_own_domain();
  return y;
}

}  // namespace runnel::builder
