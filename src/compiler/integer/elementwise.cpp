#include "ops/core/elementwise.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "compiler/integer/conversions.h"
#include "ops/core/constant.h"
#include "ops/core/normalise.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::integer {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.
using kernels::IntegerMapParams;
using Kind = IntegerMapParams::Kind;

IntegerMapParams map_params(Kind kind, const Request& request, double factor) {
  return {kind,
          {kernel_type(request.form.type), kernels::Type::i8, kernels::Type::i8},
          {request.form.zero_point},
          {rescale_by(factor)},
          request.low,
          request.high};
}

/// A constant that the file left in float gets 16 bits.
std::optional<Integers> operand_of(Value x) {
  if (auto integers = integers_behind(x); integers || !x.is_constant()) return integers;
  double largest = 0;
  for (const double number : evaluate_numbers(x))
    largest = std::isnan(number) ? INFINITY : std::max(largest, std::abs(number));
  const Quantisation form = {DataType::int16, static_cast<float>(largest / INT16_MAX)};
  if (!form.is_supported()) return {};
  return Integers{quantise(x, form), form};
}

std::optional<Value> arithmetic(Value x, const Request& request) {
  const bool multiplies = is_map(x, Function::multiply);
  const bool squares = is_map(x, Function::square);
  if (!multiplies && !squares && !is_map(x, Function::add) && !is_map(x, Function::subtract))
    return {};
  const std::optional<Integers> a = operand_of(x.input(0));
  const std::optional<Integers> b = squares ? a : operand_of(x.input(1));
  if (!a || !b) return {};
  const auto is_wide = [](const Integers& operand) { return operand.form.type == DataType::int16; };
  if (is_wide(*a) && is_wide(*b)) return {};

  // TFLite works this factor out in float, and a sum's in double.
  IntegerMapParams params =
      map_params(Kind::multiply, request, a->form.scale * b->form.scale / request.form.scale);
  if (!multiplies && !squares) {
    // Both are shifted far left, then brought to one scale, so that the sum is rounded only once.
    const int headroom = is_wide(*a) || is_wide(*b) ? 14 : 20;
    const double common = 2.0 * std::max(a->form.scale, b->form.scale);
    params = map_params(is_map(x, Function::add) ? Kind::add : Kind::subtract, request,
                        common / std::ldexp(request.form.scale, headroom));
    params.rescales[1] = rescale_by(std::ldexp(a->form.scale / common, headroom), headroom);
    params.rescales[2] = rescale_by(std::ldexp(b->form.scale / common, headroom), headroom);
  }
  params.zero_points[1] = a->form.zero_point;
  params.zero_points[2] = b->form.zero_point;
  return integer_map(params, a->values, b->values);
}

/// Runs a chain of maps on all 256 values of the one tensor that it reads. Doubles make the table
/// the same whichever CPU works it out.
class Tabulator {
 public:
  std::optional<Value> table_of(Value x, const Request& request) {
    const std::optional<Value> reals = tabulate(x);
    if (!reals || !source_ || source_.shape() != x.shape() || size_of(request.form.type) != 1)
      return {};
    const Value steps = map(Function::round, *reals / request.form.scale) + request.form.zero_point;
    const Value table =
        cast(clamp(broadcast(steps, {256}), request.low, request.high), request.form.type);
    return integer_map(map_params(Kind::look_up, request, 1), source_.input(), table);
  }

 private:
  static constexpr size_t max_nodes = 32;

  std::optional<Value> tabulate(Value x) {
    if (const auto known = tables_.find(x.id()); known != tables_.end()) return known->second;
    if (const auto number = uniform_number(x)) {
      return filled(x.graph(), x.type() == DataType::float32 ? DataType::float64 : x.type(), {},
                    *number);
    }
    if (const auto* op = x.made_by<Dequantise>();
        op != nullptr && !source_ && size_of(x.input().type()) == 1) {
      source_ = x;
      std::vector<uint8_t> bits(256);
      std::ranges::iota(bits, 0);
      const Value all = x.graph().add_constant(Tensor::of({256}, bits).cast(x.input().type()));
      return tables_[x.id()] = cast(op->in_floats(all), DataType::float64);
    }
    const auto* op = x.made_by<Map>();
    if (op == nullptr || ++visited_ > max_nodes) return {};
    Values inputs;
    for (const Value input : x.node().inputs) {
      const std::optional<Value> table = tabulate(input);
      if (!table) return {};
      inputs.push_back(*table);
    }
    return tables_[x.id()] = map(op->function, inputs);
  }

  Value source_;
  size_t visited_ = 0;
  std::unordered_map<int, Value> tables_;
};

std::optional<Value> softmax(Value x, const Request& request) {
  using Params = kernels::IntegerSoftmaxParams;
  const auto* op = x.made_by<Normalise>();
  const auto input = op != nullptr && op->kind == Normalisation::softmax
                         ? integers_behind(x.input())
                         : std::nullopt;
  const double steps_in_one = std::ldexp(1.0 / request.form.scale, Params::step_bits);
  if (!input || input->form.type != DataType::int8 || request.form.type != DataType::int8 ||
      steps_in_one > UINT32_MAX)
    return {};
  std::vector<int32_t> powers;
  for (const double unit : {Params::table_size, 1}) {
    for (int below = 0; below < Params::table_size; ++below)
      powers.push_back(std::lround(std::exp(-below * unit * input->form.scale) * INT32_MAX));
  }
  const Value shares = integer_softmax(
      {static_cast<uint32_t>(steps_in_one), request.form.zero_point}, input->values, op->axis,
      x.graph().add_constant(Tensor::of({2, Params::table_size}, powers)));
  return converted({shares, request.form}, request);
}

}  // namespace

Value converted(const Integers& integers, const Request& request) {
  const Quantisation& form = request.form;
  if (integers.form == form && request.low == form.least() && request.high == form.most())
    return integers.values;
  IntegerMapParams params =
      map_params(Kind::convert, request, double{integers.form.scale} / form.scale);
  params.zero_points[1] = integers.form.zero_point;
  return integer_map(params, integers.values);
}

std::optional<Value> elementwise_in_integers(Value x, const Request& request) {
  if (x.node().origin) x.graph().origin = x.node().origin;
  if (const auto integers = integers_behind(x)) return converted(*integers, request);
  if (const auto result = arithmetic(x, request)) return result;
  if (const auto result = softmax(x, request)) return result;
  return Tabulator().table_of(x, request);
}

}  // namespace runnel::integer
