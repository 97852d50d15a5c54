// Operators whose results are always constants, because shapes are.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "graph/limits.h"
#include "ops/core/sparse_constant.h"
#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

template <class T>
Value list_constant(const Call& call, std::string_view name) {
  const auto& list = call.attribute<std::vector<T>>(name);
  return call.graph().add_constant(Tensor::of({std::ssize(list)}, list));
}

template <class T>
Value scalar_constant(const Call& call, std::string_view name) {
  return call.graph().add_constant(Tensor::scalar(call.attribute<T>(name)));
}

Operands constant(const Call& call) {
  if (call.node().attributes.size() > 1) fail("it has more than one value");
  if (call.has("value_float")) return {scalar_constant<float>(call, "value_float")};
  if (call.has("value_floats")) return {list_constant<float>(call, "value_floats")};
  if (call.has("value_int")) return {scalar_constant<int64_t>(call, "value_int")};
  if (call.has("value_ints")) return {list_constant<int64_t>(call, "value_ints")};
  const char* name = call.has("sparse_value") ? "sparse_value" : "value";
  return {constant_of(call.graph(), call.attribute<Weights>(name))};
}

Operands constant_of_shape(const Call& call) {
  const Shape shape = call.constant_integers(0);
  element_count(shape);
  if (!call.has("value")) return {filled(call.graph(), DataType::float32, shape, 0)};
  const Tensor& value = call.attribute<Weights>("value").tensor;
  if (value.size() != 1) fail("attribute \"value\" must hold one element");
  Operand result = call.graph().add_constant(value.reshaped({}));
  result.tensor = broadcast(result.tensor, shape);
  return {result};
}

Operands shape_of(const Call& call) {
  const Shape& shape = call.input(0).shape();
  const int64_t rank = std::ssize(shape);
  const auto bound = [&](std::string_view name, int64_t fallback) {
    const int64_t axis = call.integer(name, fallback);
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0), end = std::max(start, bound("end", rank));
  return {integer_table(call.graph(), {end - start}, {shape.begin() + start, shape.begin() + end})};
}

Operands size_of_input(const Call& call) {
  return {integer_table(call.graph(), {}, {call.input(0).size()})};
}

int64_t range_length(long double distance, long double delta) {
  const long double length = std::ceil(distance / delta);
  if (delta == 0 || !(length <= limits::table_size)) {
    fail("a distance of {} in steps of {} passes the limit of {} elements", distance, delta,
         limits::table_size);
  }
  return length > 0 ? static_cast<int64_t>(length) : 0;
}

Operands range(const Call& call) {
  const Value start = call.scalar_input(0), limit = call.scalar_input(1);
  const Value delta = call.scalar_input(2);
  int64_t length;
  if (is_floating(start.type())) {
    call.constant(0), call.constant(1);
    // The distance is rounded to the inputs' type, as the specification's formula has it.
    length = range_length(evaluate_numbers(limit - start)[0], call.constant_number(2));
  } else {
    const auto exact = [&](size_t index) -> long double { return call.constant_integer(index); };
    length = range_length(exact(1) - exact(0), exact(2));
  }
  return {cast(positions(call.graph(), length), start.type()) * delta + start};
}

/// The sum over k of coefficients[k] * cos(2 pi k n / period).
Operands cosine_window(const Call& call, std::initializer_list<double> coefficients) {
  const int64_t size = table_size({call.constant_integer(0)});
  const int64_t period = std::max<int64_t>(call.flag("periodic", true) ? size : size - 1, 1);
  std::vector<double> window(size);
  for (int64_t n = 0; n < size; ++n) {
    double harmonic = 0;
    for (double coefficient : coefficients) {
      window[n] += coefficient * std::cos(2 * std::numbers::pi * harmonic++ * n / period);
    }
  }
  const DataType type = call.type("output_datatype", DataType::float32);
  return {number_table(call.graph(), type, {size}, window)};
}

Operands hann_window(const Call& call) { return cosine_window(call, {0.5, -0.5}); }

Operands blackman_window(const Call& call) { return cosine_window(call, {0.42, -0.5, 0.08}); }

Operands hamming_window(const Call& call) {
  const float alpha = call.real("alpha", call.opset() < 29 ? 25.0f / 46 : 0.54f);
  const float beta = call.real("beta", call.opset() < 29 ? 21.0f / 46 : 0.46f);
  return cosine_window(call, {alpha, -beta});
}

double mel_of(double hertz) { return 2595 * std::log10(1 + hertz / 700); }
double hertz_of(double mel) { return 700 * (std::pow(10, mel / 2595) - 1); }

Operands mel_weight_matrix(const Call& call) {
  const int64_t bands = call.constant_integer(0), length = call.constant_integer(1);
  const double rate = call.constant_number(2);
  const double lowest = call.constant_number(3), highest = call.constant_number(4);
  if (length < 1 || !(rate > 0 && 0 <= lowest && lowest <= highest && highest <= rate)) {
    fail("cannot place bands from {} to {} Hz in a DFT of {} points at {} Hz", lowest, highest,
         length, rate);
  }
  const int64_t bins = length / 2 + 1;
  std::vector<double> weights(table_size({bins, bands}));
  // ONNX's reference spaces the corners for one band more than there is, and snaps them to bins.
  const double spacing = (mel_of(highest) - mel_of(lowest)) / static_cast<double>(bands + 2);
  const auto corner = [&](int64_t index) {
    const double hertz = hertz_of(mel_of(lowest) + spacing * index);
    return static_cast<int64_t>(hertz * (static_cast<double>(length) + 1) / rate);
  };
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t left = corner(band), peak = corner(band + 1), right = corner(band + 2);
    for (int64_t bin = left; bin <= right && bin < bins; ++bin) {
      const int64_t foot = bin < peak ? left : right;
      weights[bin * bands + band] =
          bin == peak ? 1 : static_cast<double>(bin - foot) / (peak - foot);
    }
  }
  const DataType type = call.type("output_datatype", DataType::float32);
  return {number_table(call.graph(), type, {bins, bands}, weights)};
}

constexpr Operator generator_table[] = {
    {"BlackmanWindow", blackman_window, 1, "periodic output_datatype=TYPE"},
    {"Constant", constant, 0, "sparse_value value value_float value_floats value_int value_ints"},
    {"ConstantOfShape", constant_of_shape, 1, "value"},
    {"HammingWindow", hamming_window, 1, "periodic output_datatype=TYPE alpha beta"},
    {"HannWindow", hann_window, 1, "periodic output_datatype=TYPE"},
    {"MelWeightMatrix", mel_weight_matrix, 5, "output_datatype=TYPE"},
    {"Range", range, 3, "stash_type=1"},
    {"Shape", shape_of, 1, "start end"},
    {"Size", size_of_input, 1},
};

}  // namespace

Family generator_family() { return {"Constants", generator_table}; }

}  // namespace runnel::onnx
