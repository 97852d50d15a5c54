// Convolution, pooling and matrix products.
#include <numeric>

#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

/// TFLite reads an integer bias in units of the input's scale times the weights', whatever scale it
/// states itself.
Quantisation bias_quantisation(const FileTensor& input, const FileTensor& weights) {
  const Quantisation *of_input = quantisation_of(input), *of_weights = quantisation_of(weights);
  if (!of_input || !of_weights) unsupported("integers that are not quantised");
  Quantisation product{of_weights->scales, Shape(of_weights->scales.size(), 0)};
  for (float& scale : product.scales) scale *= of_input->scales[0];
  return product;
}

/// The real form of the bias of a product, or "" if it has none.
Name real_bias(Call& call, size_t input, size_t weights, size_t bias) {
  if (!call.has_input(bias)) return "";
  // DequantizeLinear does not take the int64 bias that goes with int16 activations.
  if (call.input(bias).type() != DataType::int32) return float_bias(call, input, weights, bias);
  return call.dequantised(call.stored(bias), DataType::int32,
                          bias_quantisation(call.input(input), call.input(weights)));
}

enum Input { signal, weights, bias };

void check_weights(const Call& call, size_t input = signal) {
  if (call.input(input).type() != DataType::float32) return;
  // An early form of hybrid operator, whose bytes are really signed.
  if (call.input(weights).type() == DataType::uint8) unsupported("uint8 weights and float inputs");
  if (!is_floating(call.input(weights).type()) && !quantisation_of(call.input(weights))) {
    fail("its weights are {}, but have no scale", name_of(call.input(weights).type()));
  }
}

/// The fields that the options of every sliding window start with.
Attributes window_attributes(const Call& call) {
  enum Field { padding, stride_across, stride_down };
  const auto mode = call.options.scalar<uint8_t>(padding);
  if (mode > 1) fail("padding {} is neither SAME nor VALID", mode);
  return {
      {"auto_pad", mode == 0 ? "SAME_UPPER" : "VALID"},
      {"strides", Shape{call.options.integer(stride_down), call.options.integer(stride_across)}}};
}

Names window_result(Call& call, const Name& y, int activation_field) {
  return {
      call.graph.transpose(call.quantised(call.activated(y, activation_field)), to_channels_last)};
}

/// Whole numbers, and the real value of 1.
struct Rounded {
  Name steps, step;
};

/// With int8 weights and a float input, TFLite first rounds each image to 8 bits. One scale serves
/// the whole image, so this moves a network's results by several percent.
Rounded rounded_to_bytes(GraphBuilder& graph, const Name& x, bool is_symmetric) {
  // Keeps silence from dividing by zero.
  constexpr double least_range = 1e-30;
  const auto largest = [&](const Name& values) {
    const Name most = graph.add("ReduceMax", {values, graph.integers({1, 2, 3})});
    return graph.add("Max", {most, graph.number(least_range)});
  };
  Name range;
  if (is_symmetric) {
    range = largest(graph.add("Abs", {x}));
  } else {
    range = graph.add("Add", {largest(x), largest(graph.add("Neg", {x}))});
  }
  const Name step = graph.add("Div", {range, graph.number(is_symmetric ? INT8_MAX : UINT8_MAX)});
  const Name steps = graph.add("Mul", {x, graph.add("Reciprocal", {step})});
  return {graph.add("Round", {steps}), step};
}

enum class Convolution { ordinary, depthwise };

Name convolved(Call& call, Convolution kind, Attributes attributes) {
  GraphBuilder& graph = call.graph;
  const Shape weight_order = kind == Convolution::depthwise ? Shape{3, 0, 1, 2} : to_channels_first;
  const auto in_floats = [&](const Name& image) {
    return graph.add("Conv",
                     {image, call.real_transposed(weights, weight_order),
                      real_bias(call, signal, weights, bias)},
                     attributes);
  };
  const Quantisation* stated = quantisation_of(call.input(weights));
  if (!stated || call.input(signal).type() != DataType::float32) {
    return in_floats(call.real_transposed(signal, to_channels_first));
  }
  const bool is_symmetric = kind == Convolution::ordinary &&
                            std::ranges::min(stated->scales) == std::ranges::max(stated->scales);
  const auto [steps, step] = rounded_to_bytes(graph, call.stored(signal), is_symmetric);
  const bool are_bytes = is_symmetric && call.input(weights).type() == DataType::int8 &&
                         std::ranges::all_of(stated->zero_points, std::logical_not());
  if (!are_bytes)
    return in_floats(graph.transpose(graph.add("Mul", {steps, step}), to_channels_first));

  const Name sums =
      graph.add("ConvInteger",
                {graph.transpose(graph.cast(steps, DataType::int8), to_channels_first),
                 graph.transpose(call.stored(weights), weight_order)},
                attributes);
  const Name y = graph.add("Mul", {graph.cast(sums, DataType::float32),
                                   graph.add("Mul", {step, graph.number(stated->scales[0])})});
  const Name addend = real_bias(call, signal, weights, bias);
  return addend.empty() ? y : graph.add("Add", {y, graph.reshape(addend, {-1, 1, 1})});
}

Names convolve(Call& call, Convolution kind, int64_t groups) {
  check_weights(call);
  // A depthwise one has its multiplier first. In both, the dilations follow the activation.
  const int activation_field = kind == Convolution::ordinary ? 3 : 4;
  Attributes attributes = window_attributes(call);
  attributes["group"] = groups;
  attributes["dilations"] = Shape{call.options.integer(activation_field + 2, 1),
                                  call.options.integer(activation_field + 1, 1)};
  return window_result(call, convolved(call, kind, std::move(attributes)), activation_field);
}

/// Old files may not state the shape of a computed tensor.
int64_t input_channels(const Call& call, int64_t fallback) {
  return call.input(signal).rank() == 4 ? call.input(signal).shape[3] : fallback;
}

Names convolution(Call& call) {
  const int64_t per_group = std::max<int64_t>(call.input_of_rank(weights, 4).shape[3], 1);
  const int64_t groups = std::max<int64_t>(input_channels(call, per_group) / per_group, 1);
  return convolve(call, Convolution::ordinary, groups);
}

Names depthwise_convolution(Call& call) {
  enum Field { multiplier = 3 };
  const int64_t filters = call.input_of_rank(weights, 4).shape[3];
  const int64_t implied = filters / std::max<int64_t>(call.options.integer(multiplier), 1);
  return convolve(call, Convolution::depthwise, input_channels(call, implied));
}

Names transposed_convolution(Call& call) {
  enum Position { output_shape, image = 2, image_bias };
  enum Field { activation = 3 };
  check_weights(call, image);
  Attributes attributes = window_attributes(call);
  const std::optional<Shape> stated = call.known_integers(output_shape);
  if (stated) {
    if (stated->size() != 4) fail("its output shape {} needs 4 axes", to_string(*stated));
    attributes["output_shape"] = Shape{(*stated)[1], (*stated)[2]};
    attributes["auto_pad"] = "SAME_UPPER";
  } else if (std::get<std::string>(attributes["auto_pad"]) == "VALID") {
    // Keras never asks for less than the input's size times the stride.
    Shape extra = std::get<Shape>(attributes["strides"]);
    for (const int axis : {0, 1}) {
      extra[axis] =
          std::max<int64_t>(extra[axis] - call.input_of_rank(weights, 4).shape[axis + 1], 0);
    }
    attributes["output_padding"] = extra;
  }
  const Name y = call.graph.add(
      "ConvTranspose",
      {call.real_transposed(image, to_channels_first), call.real_transposed(weights, {3, 0, 1, 2}),
       real_bias(call, image, weights, image_bias)},
      std::move(attributes));
  Names result = window_result(call, y, activation);
  // This fails if the model computes any other shape than the one assumed above.
  if (!stated) result[0] = call.graph.add("Reshape", {result[0], call.integer_list(output_shape)});
  return result;
}

enum class Pooling { average, maximum, root_mean_square };

template <Pooling pooling>
Names pool(Call& call) {
  enum Field { width = 3, height, activation };
  Attributes attributes = window_attributes(call);
  attributes["kernel_shape"] = Shape{call.options.integer(height), call.options.integer(width)};
  Name x = call.real_transposed(signal, to_channels_first);
  if (pooling == Pooling::root_mean_square) x = call.graph.add("Mul", {x, x});
  x = call.graph.add(pooling == Pooling::maximum ? "MaxPool" : "AveragePool", {x},
                     std::move(attributes));
  if (pooling == Pooling::root_mean_square) x = call.graph.add("Sqrt", {x});
  return window_result(call, x, activation);
}

Names fully_connected(Call& call) {
  enum Field { activation, weight_format, keeps_axes, other_quantisation = 5 };
  if (call.options.flag(weight_format)) unsupported("shuffled weights");
  if (!call.options.bytes(other_quantisation).empty()) unsupported("a quant_spec");
  check_weights(call);
  const int64_t features = call.input_of_rank(weights, 2).shape[1];
  const Shape& stated = call.input(signal).shape;
  Name x = call.stored(signal);
  const bool keeps = call.options.flag(keeps_axes) && stated.size() != 2;
  if (!keeps && (stated.size() != 2 || stated[1] != features))
    x = call.graph.reshape(x, {-1, features});
  x = call.dequantised(x, call.input(signal));
  const Name offsets = real_bias(call, signal, weights, bias);
  Name y;
  if (keeps) {
    y = call.graph.add("MatMul", {x, call.real_transposed(weights, {1, 0})});
    if (!offsets.empty()) y = call.graph.add("Add", {y, offsets});
  } else {
    y = call.graph.add("Gemm", {x, call.real(weights), offsets}, {{"transB", 1}});
  }
  return {call.quantised(call.activated(y, activation))};
}

Names batched_product(Call& call) {
  // Field k says whether input k is transposed.
  const auto operand = [&](int index) {
    if (!call.options.flag(index)) return call.real(index);
    Shape order(call.input(index).checked_shape().size());
    if (order.size() < 2) fail("input \"{}\" needs at least 2 axes", call.input(index).name);
    std::ranges::iota(order, 0);
    std::iter_swap(order.end() - 1, order.end() - 2);
    return call.real_transposed(index, order);
  };
  return {call.quantised(call.graph.add("MatMul", {operand(0), operand(1)}))};
}

constexpr Operator layer_table[] = {
    {"AVERAGE_POOL_2D", pool<Pooling::average>, 5},
    {"BATCH_MATMUL", batched_product, 101},
    {"CONV_2D", convolution, 1},
    {"DEPTHWISE_CONV_2D", depthwise_convolution, 2},
    {"FULLY_CONNECTED", fully_connected, 8},
    {"L2_POOL_2D", pool<Pooling::root_mean_square>, 5},
    {"MAX_POOL_2D", pool<Pooling::maximum>, 5},
    {"TRANSPOSE_CONV", transposed_convolution, 49},
};

}  // namespace

Name float_bias(Call& call, size_t input, size_t weights, size_t bias) {
  if (is_floating(call.input(bias).type())) return call.stored(bias);
  const std::vector<float> units = bias_quantisation(call.input(input), call.input(weights)).scales;
  return call.graph.add("Mul", {call.graph.cast(call.stored(bias), DataType::float32),
                                call.graph.constant(Tensor::of({std::ssize(units)}, units))});
}

Operators layer_operators() { return layer_table; }

}  // namespace runnel::tflite
