// ONNX's quantised operators. With constant parameters they are float operators between
// conversions, from which the integer passes make their kernels. Otherwise they are spelled out
// exactly in casts, maps and int32 products.
#include "ops/onnx/quantised.h"

#include "ops/core/quantise.h"
#include "ops/onnx/compose.h"
#include "ops/onnx/matrix.h"
#include "ops/onnx/windows.h"

namespace runnel::onnx {
namespace {

/// A parameter of QuantizeLinear or DequantizeLinear, where one may also serve a block of an axis.
Value linear_parameter(const Call& call, size_t index, Value x) {
  const int64_t block = call.integer("block_size", 0);
  if (call.input(index).size() == 1) return call.scalar_input(index);
  const int axis = call.axis(x.rank(), 1);
  if (block == 0) {
    call.input_of_rank(index, 1, 1);
    return aligned_parameter(call, index, x, axis);
  }
  const Value given = call.input(index);
  Shape expected = x.shape();
  if (block > 0 && block <= INT32_MAX) expected[axis] = divide_up(x.dim(axis), block);
  if (block < 0 || block > INT32_MAX || given.shape() != expected) {
    fail("input \"{}\" has shape {}, which does not cover {} in blocks of {}",
         call.input_name(index), to_string(given.shape()), to_string(x.shape()), block);
  }
  return slice(repeat_elements(given, axis, block), axis, 0, x.dim(axis));
}

/// Rounds a number of steps, and moves it by the zero point, whose type the result has.
Value to_integers(Value steps, Value zero_point) {
  if (is_floating(zero_point.type()) || zero_point.type() == DataType::boolean) {
    fail("cannot quantise to {}", name_of(zero_point.type()));
  }
  return saturate(map(Function::round, steps) + cast(zero_point, steps.type()), zero_point.type());
}

/// The parameters as numbers, when they are constant and the same for the whole tensor.
std::optional<Quantisation> fixed_quantisation(DataType type, Value scale, Value zero_point) {
  const std::optional<double> step = uniform_number(scale);
  const std::optional<double> zero = zero_point ? uniform_number(zero_point) : 0;
  if (!step || !zero || scale.type() != DataType::float32 ||
      (zero_point && zero_point.type() != type) || size_of(type) > 2)
    return {};
  const Quantisation form = {type, static_cast<float>(*step), static_cast<int32_t>(*zero)};
  return form.is_supported() ? std::optional(form) : std::nullopt;
}

Operands quantise(const Call& call) {
  const Value x = call.input(0);
  const DataType precision = call.type("precision", call.declared_type(1));
  const DataType working = precision == DataType::float32 || precision == DataType::float16
                               ? DataType::float32
                               : DataType::float64;
  const auto rounded = [&](Value value) {
    return cast(is_floating(precision) ? cast(value, precision) : value, working);
  };
  const Value scale = linear_parameter(call, 1, x);
  const Value zero_point =
      call.has_input(2) ? linear_parameter(call, 2, x)
                        : filled(call.graph(), call.type("output_dtype", DataType::uint8), {}, 0);
  if (call.type("output_dtype", zero_point.type()) != zero_point.type()) {
    fail("output_dtype is not the zero point's type, {}", name_of(zero_point.type()));
  }
  const auto form = fixed_quantisation(zero_point.type(), scale, zero_point);
  if (form && precision == DataType::float32 && x.type() == precision)
    return {ops::quantise(x, *form)};
  return {to_integers(rounded(rounded(x) / rounded(scale)), zero_point)};
}

Operands dequantise(const Call& call) {
  const Value x = call.input(0);
  const Value scale = cast(linear_parameter(call, 1, x), DataType::float32);
  const Value zero_point = call.has_input(2) ? linear_parameter(call, 2, x) : Value();
  const DataType type = call.type("output_dtype", call.declared_type(1));
  return {cast(to_reals(x, scale, zero_point), type)};
}

Operands quantise_dynamically(const Call& call) {
  const Value x = call.floating_input(0);
  const auto bound = [&](Reduction reduction, Function with_zero) {
    return map(with_zero, reshape(reduce(reduction, x, axis_range(0, x.rank())), {}), 0);
  };
  const Value low = bound(Reduction::min, Function::min);
  const Value high = bound(Reduction::max, Function::max);
  // Silence has no range; ONNX Runtime gives it a scale of 1.
  const Value scale =
      select(map(Function::equal, low, high), scalar_like(x, 1), (high - low) / 255);
  const Value zero_point = saturate(map(Function::round, -low / scale), DataType::uint8);
  return {to_integers(x / scale, zero_point), scale, zero_point};
}

/// Input `index` as int32, less its zero point, which may vary along `axis`.
Value centred(const Call& call, size_t index, size_t zero_point_index, int axis) {
  const Value x = cast(index_input(call, index), DataType::int32);
  if (!call.has_input(zero_point_index)) return x;
  return x - cast(aligned_parameter(call, zero_point_index, x, axis), DataType::int32);
}

constexpr int row_axis = -2, column_axis = -1, filter_axis = 0, channel_axis = 1;

Operands integer_product(const Call& call) {
  return {
      multiply_inputs(call, centred(call, 0, 2, row_axis), 0, centred(call, 1, 3, column_axis), 1)};
}

Operands integer_convolution(const Call& call) {
  return {convolve_inputs(call, centred(call, 0, 2, channel_axis), centred(call, 1, 3, filter_axis),
                          1)};
}

/// The inputs of QLinearMatMul and QLinearConv.
enum ProductInput {
  left,
  left_scale,
  left_zero,
  right,
  right_scale,
  right_zero,
  scale,
  zero,
  bias
};

Value requantise(const Call& call, Value sums, Value sum_scale) {
  const Value steps = cast(sums, DataType::float32) * (sum_scale / call.scalar_input(scale));
  return to_integers(steps, call.scalar_input(zero));
}

bool has_constant_parameters(const Call& call) {
  for (size_t index = left_scale; index < call.input_count(); ++index) {
    if (call.has_input(index) && !call.input(index).is_constant()) return false;
  }
  return true;
}

Operands quantised_product(const Call& call) {
  if (has_constant_parameters(call)) {
    const Value y = multiply_inputs(call, real_input(call, left, row_axis), left,
                                    real_input(call, right, column_axis), right);
    return {integer_output(call, y, scale, call.input(zero).type())};
  }
  const Value sums = multiply_inputs(call, centred(call, left, left_zero, row_axis), left,
                                     centred(call, right, right_zero, column_axis), right);
  return {requantise(call, sums,
                     aligned_parameter(call, left_scale, sums, row_axis) *
                         aligned_parameter(call, right_scale, sums, column_axis))};
}

Operands quantised_convolution(const Call& call) {
  const auto sum_scale = [&](Value sums) {
    return call.scalar_input(left_scale) * aligned_parameter(call, right_scale, sums, channel_axis);
  };
  if (has_constant_parameters(call)) {
    Value y = convolve_inputs(call, real_input(call, left, channel_axis),
                              real_input(call, right, filter_axis), right);
    if (call.has_input(bias))
      y = y + cast(aligned_parameter(call, bias, y, channel_axis), y.type()) * sum_scale(y);
    return {integer_output(call, y, scale, call.input(zero).type())};
  }
  Value sums = convolve_inputs(call, centred(call, left, left_zero, channel_axis),
                               centred(call, right, right_zero, filter_axis), right);
  if (call.has_input(bias)) sums = sums + aligned_parameter(call, bias, sums, channel_axis);
  return {requantise(call, sums, sum_scale(sums))};
}

constexpr Operator quantised_table[] = {
    {"ConvInteger", integer_convolution, 4, convolution_attributes},
    {"DequantizeLinear", dequantise, 3, "axis block_size output_dtype=TYPE", "",
     Operator::no_input},
    {"DynamicQuantizeLinear", quantise_dynamically, 1},
    {"MatMulInteger", integer_product, 4},
    {"QLinearConv", quantised_convolution, 9, convolution_attributes},
    {"QLinearMatMul", quantised_product, 8},
    {"QuantizeLinear", quantise, 3, "axis block_size output_dtype=TYPE precision=TYPE saturate",
     "`saturate` concerns only 8-bit floats, which are refused."},
};

}  // namespace

Value aligned_parameter(const Call& call, size_t index, Value x, int axis) {
  const Value given = call.input(index);
  if (given.size() == 1) return reshape(given, {});
  if (given.rank() > 1) return given;
  axis = resolve_axis(axis, x.rank());
  return align_to_axis(vector_input(call, index, x.dim(axis), "channels"), axis, x.rank());
}

Value to_reals(Value x, Value scale, Value zero_point) {
  if (const auto form = fixed_quantisation(x.type(), scale, zero_point))
    return ops::dequantise(x, *form);
  const Quantisation as_they_are = {x.type()};
  Value steps =
      as_they_are.is_supported() ? ops::dequantise(x, as_they_are) : cast(x, DataType::float32);
  if (zero_point) steps = steps - cast(zero_point, DataType::float32);
  return steps * scale;
}

Value real_input(const Call& call, size_t index, int axis) {
  const Value x = call.input(index);
  return to_reals(
      x, cast(aligned_parameter(call, index + 1, x, axis), DataType::float32),
      call.has_input(index + 2) ? aligned_parameter(call, index + 2, x, axis) : Value());
}

Value integer_output(const Call& call, Value x, size_t index, DataType type) {
  const Value step = cast(call.scalar_input(index), DataType::float32);
  const Value zero_point =
      call.has_input(index + 1) ? call.scalar_input(index + 1) : filled(call.graph(), type, {}, 0);
  const auto form = fixed_quantisation(zero_point.type(), step, zero_point);
  return form ? ops::quantise(x, *form) : to_integers(x / step, zero_point);
}

Family quantised_family() { return {"Quantised operators", quantised_table}; }

}  // namespace runnel::onnx
