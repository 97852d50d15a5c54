#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/integer/conversions.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/product.h"
#include "ops/core/reduce.h"
#include "ops/core/sparse_constant.h"

namespace runnel::integer {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// `bias`, and the sum of (input - zero_point) * weights.
Value centred_sum(Value input, Value zero_point, const Bytes& weights, int depth_rank, Value bias,
                  const std::optional<Rescaling>& rescaling) {
  const auto sum = [&](Value bytes, Value addend, const std::optional<Rescaling>& scaling) {
    return integer_sum(input, bytes, depth_rank, Reduction::sum,
                       addend - weight_sums(bytes, depth_rank) * zero_point, scaling);
  };
  if (!weights.offsets) return sum(weights.values, bias, rescaling);
  // The offsets' part is a multiple of the input's own sum, which one more filter finds.
  Shape filter = weights.values.shape();
  for (int axis = 0; axis < input.rank(); ++axis)
    filter[axis] = std::min(filter[axis], input.dim(axis));
  const Value inputs =
      sum(filled(input.graph(), DataType::int8, filter, 1), scalar_like(bias, 0), {});
  return rescaling ? sum(weights.values, inputs * weights.offsets + bias, rescaling)
                   : sum(weights.values, bias, {}) + inputs * weights.offsets;
}

struct QuantisedProduct {
  Integers input;
  IntegerWeights weights;
  int depth_rank;
  Epilogue epilogue;

  Value sums(Value bias, const std::optional<Rescaling>& rescaling) const {
    return centred_sum(input.values, scalar_like(bias, input.form.zero_point), weights, depth_rank,
                       bias, rescaling);
  }
};

std::optional<QuantisedProduct> quantised_product(Value x) {
  if (!is_product(x.node())) return {};
  const int depth_rank = x.input().rank() - x.rank();
  const std::optional<Integers> input = integers_behind(x.input(0));
  const auto weights = input && input->form.type == DataType::int8
                           ? integer_weights(x.input(1), depth_rank)
                           : std::nullopt;
  if (!weights) return {};
  x.graph().origin = x.node().origin;
  return QuantisedProduct{*input, *weights, depth_rank, epilogue_of(x.node(), x.node().inputs)};
}

Value zero(Graph& graph) { return filled(graph, DataType::int32, {}, 0); }

/// Int32 values that are int8 ones less one zero point, which may be known only at run time.
struct Centred {
  Value bytes;
  Value zero_point;
  /// Whether a byte can hold the zero point, and so stand for padding.
  bool can_pad;
};

bool fits_in(Value number, DataType type) {
  while (is_view(number)) number = number.input();
  if (number.is_constant()) return uniform_number(cast(number, type)) == uniform_number(number);
  return number.made_by<Cast>() != nullptr && number.input().type() == type;
}

std::optional<Centred> centred_bytes(Value x, int depth = 0) {
  const bool subtracts = is_map(x, Function::subtract) && x.input(1).size() == 1;
  if (const Value widened = subtracts ? x.input() : x; widened.made_by<Cast>() != nullptr) {
    const Value bytes = widened.input();
    const Value zero_point = subtracts ? reshape(x.input(1), {}) : zero(x.graph());
    const bool can_pad = fits_in(zero_point, bytes.type());
    if (bytes.type() == DataType::int8) return Centred{bytes, zero_point, can_pad};
    if (bytes.type() != DataType::uint8) return {};
    return Centred{converted({bytes, {DataType::uint8, 1, 128}}, {}), zero_point - 128.0, can_pad};
  }
  if (!can_look_through(x, depth)) return {};
  Values parts = x.node().inputs;
  const auto is_data = [](Value part) { return uniform_number(part) != 0.0; };
  if (std::ranges::count_if(parts, is_data) != 1) return {};
  std::optional<Centred> centred = centred_bytes(*std::ranges::find_if(parts, is_data), depth + 1);
  if (!centred || (parts.size() > 1 && !centred->can_pad)) return {};
  for (Value& part : parts) {
    part = is_data(part) ? centred->bytes
                         : broadcast(cast(centred->zero_point, DataType::int8), part.shape());
  }
  return Centred{reapplied(x, parts), centred->zero_point, centred->can_pad};
}

/// MatMulInteger and ConvInteger.
std::optional<Value> int32_product_of_bytes(Value x) {
  const int depth_rank = x.made_by<Product>()->depth_rank;
  const std::optional<Centred> input =
      x.input(1).is_constant() ? centred_bytes(x.input(0)) : std::nullopt;
  if (!input) return {};
  const Value weights = x.input(1);
  const Tensor stored = weights_of(weights).stored();
  const bool fit = std::ranges::all_of(stored.values<int32_t>(), [](int32_t weight) {
    return weight == static_cast<int8_t>(weight);
  });
  const std::optional<Bytes> bytes =
      fit ? Bytes{cast(weights, DataType::int8)} : as_bytes(weights, depth_rank);
  if (!bytes || element_count(std::span(weights.shape()).last(depth_rank)) > max_terms) return {};
  return centred_sum(input->bytes, input->zero_point, *bytes, depth_rank, zero(x.graph()), {});
}

/// How far a sum of so many bytes can be shifted left, to round its quotient only once.
int spare_bits(int64_t terms) {
  return 22 - static_cast<int>(std::bit_width(static_cast<uint64_t>(terms)));
}

/// The rounded mean of the integers themselves, halves away from zero, as TFLite pools them.
std::optional<Value> exact_mean(Value bytes, int depth_rank, int64_t terms, Value counts,
                                const Request& request) {
  // A count may come from the reciprocal of a float32.
  constexpr double rounding = 1e-6;
  std::vector<double> factors;
  for (const double count : evaluate_numbers(counts)) {
    const double whole = std::round(count);
    if (whole < 1 || whole > static_cast<double>(terms) ||
        std::abs(count - whole) > rounding * whole)
      return {};
    factors.push_back(1 / whole);
  }
  Rescaling rescaling =
      rescaling_by(bytes.graph(), counts.shape(), factors, request, spare_bits(terms));
  rescaling.zero_point = 0;
  // Padding holds the zero point, and is not counted.
  const Value padding =
      static_cast<double>(terms) - cast(map(Function::round, counts), DataType::int32);
  return integer_sum(bytes, {}, depth_rank, Reduction::sum, padding * -request.form.zero_point,
                     rescaling);
}

}  // namespace

std::optional<Value> product_in_integers(Value x, const Request& request) {
  const auto product = request.form.type == DataType::int8 ? quantised_product(x) : std::nullopt;
  if (!product) return {};
  const auto& [bias, residual, slope, low, high] = product->epilogue;
  if (residual || slope || (bias && !bias.is_constant())) return {};
  const Value sum_scales =
      cast(product->weights.scales, DataType::float64) * product->input.form.scale;
  // This leaves room in 32 bits for the products. TFLite gives a dead channel a bias of about 2^30.
  const int64_t terms = element_count(std::span(x.input(1).shape()).last(product->depth_rank));
  const int max_weight = product->weights.offsets ? UINT8_MAX : -INT8_MIN;
  const double max_bias = INT32_MAX - static_cast<double>(terms) * UINT8_MAX * max_weight;
  const auto start = bias ? rounded_to_int32(cast(bias, DataType::float64) / sum_scales, max_bias)
                          : zero(x.graph());
  if (!start) return {};
  const std::vector<double> factors = evaluate_numbers(sum_scales / request.form.scale);
  Rescaling rescaling =
      rescaling_by(x.graph(), sum_scales.shape(), factors, request.within(low, high));
  // LiteRT's reference kernels round a dense layer once, and a convolution twice.
  const Origin* origin = x.node().origin.get();
  rescaling.rounds_once = origin != nullptr && (origin->op == "Gemm" || origin->op == "MatMul");
  return product->sums(*start, rescaling);
}

std::optional<Value> product_of_bytes(Value x) {
  if (x.type() == DataType::int32 && x.made_by<Product>() != nullptr)
    return int32_product_of_bytes(x);
  const std::optional<QuantisedProduct> product = quantised_product(x);
  if (!product) return {};
  return finished(cast(product->sums(zero(x.graph()), {}), DataType::float32) *
                      (product->weights.scales * product->input.form.scale),
                  product->epilogue);
}

std::optional<Value> reduction_in_integers(Value x, const Request& request) {
  // More terms could overflow the shifted sum.
  constexpr int64_t max_reduced = 1 << 20;
  Value counts = filled(x.graph(), DataType::float64, {}, 1);
  Value reduced = x;
  if ((is_map(x, Function::divide) || is_map(x, Function::multiply)) && x.input(1).is_constant()) {
    const Value operand = cast(x.input(1), DataType::float64);
    counts = is_map(x, Function::divide) ? operand : 1.0 / operand;
    reduced = x.input().made_by<Reshape>() != nullptr ? x.input().input() : x.input();
  }
  const auto* op = reduced.made_by<Reduce>();
  if (op == nullptr || op->reduction == Reduction::product || reduced.size() != x.size()) return {};
  const bool sums = op->reduction == Reduction::sum;
  const std::optional<Integers> input = integers_behind(reduced.input(), !sums);
  const int64_t terms = reduced.input().size() / reduced.size();
  if (!input || input->form.type != DataType::int8 || request.form.type != DataType::int8 ||
      (!sums && reduced != x) || terms > max_reduced) {
    return {};
  }

  x.graph().origin = reduced.node().origin;
  const Value bytes = op->reduced_last(input->values, x.shape());
  const auto depth_rank = static_cast<int>(op->axes.size());
  if (sums && input->form == request.form) {
    if (const auto mean = exact_mean(bytes, depth_rank, terms, counts, request)) return mean;
  }
  const std::vector<double> factors =
      evaluate_numbers(input->form.scale / counts / request.form.scale);
  if (!std::ranges::all_of(factors,
                           [](double factor) { return factor > 0 && std::isfinite(factor); }))
    return {};
  const auto start = [&](double number) { return filled(x.graph(), DataType::int32, {}, number); };
  if (sums) {
    return integer_sum(
        bytes, {}, depth_rank, Reduction::sum,
        start(static_cast<double>(-terms * input->form.zero_point)),
        rescaling_by(x.graph(), counts.shape(), factors, request, spare_bits(terms)));
  }
  const Value extreme = integer_sum(bytes, {}, depth_rank, op->reduction,
                                    start(op->reduction == Reduction::max ? INT8_MIN : INT8_MAX),
                                    rescaling_by(x.graph(), {}, {1}, {}));
  return converted({extreme, input->form}, request);
}

}  // namespace runnel::integer
