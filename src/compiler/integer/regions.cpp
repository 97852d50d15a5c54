// Widens the integer regions of a graph, and puts integer kernels in them.
#include <algorithm>
#include <cmath>

#include "compiler/integer/conversions.h"
#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/product.h"

namespace runnel {
namespace integer {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

constexpr Quantisation signed_steps = {DataType::int8, 1, 0};
constexpr Quantisation unsigned_steps = {DataType::uint8, 1, 128};

Quantisation as_int8(const Quantisation& form) {
  return {DataType::int8, form.scale, form.zero_point - 128};
}

/// The kernels take int8, so uint8 is moved by 128. Where a result goes straight on, the moves
/// cancel.
std::optional<Value> without_uint8(const Node& node, Value x) {
  if (const auto* op = node.as<Quantise>();
      op != nullptr && op->quantisation.type == DataType::uint8) {
    return quantise(dequantise(quantise(x, as_int8(op->quantisation)), signed_steps),
                    unsigned_steps);
  }
  const auto* op = node.as<Dequantise>();
  if (op == nullptr || op->quantisation.type != DataType::uint8) return {};
  const auto* moved = x.made_by<Quantise>();
  const Value steps = moved != nullptr && moved->quantisation == unsigned_steps
                          ? x.input()
                          : dequantise(x, unsigned_steps);
  return dequantise(quantise(steps, signed_steps), as_int8(op->quantisation));
}

/// What only moves elements moves the integers, and they are dequantised afterwards.
std::optional<Value> move_integers(const Node& node, const Values& inputs) {
  const auto is_dequantised = [](Value value) {
    return value && value.made_by<Dequantise>() != nullptr;
  };
  if (std::ranges::none_of(inputs, is_dequantised)) return {};
  if (node.as<Gather>() != nullptr && is_dequantised(inputs[0])) {
    return reapplied(inputs[0], node.op->apply({inputs[0].input(), inputs[1]})[0]);
  }
  const bool zeroes = node.as<Map>() != nullptr && node.as<Map>()->function == Function::select &&
                      is_dequantised(inputs[1]) && uniform_number(inputs[2]) == 0.0;
  if (zeroes) {
    const Value integers = inputs[1].input();
    const int32_t zero = inputs[1].made_by<Dequantise>()->quantisation.zero_point;
    const Value zeros = broadcast(scalar_like(integers, zero), inputs[2].shape());
    return reapplied(inputs[1], select(inputs[0], integers, zeros));
  }
  if (as_view(node) == nullptr && node.as<Concat>() == nullptr) return {};
  const std::optional<Integers> integers = integers_behind(node.op->apply(inputs)[0]);
  if (!integers) return {};
  return dequantise(integers->values, integers->form);
}

std::optional<Value> in_integers(Value x, const Request& request, int depth = 0) {
  if (depth > max_depth) return {};
  if (x.is_constant()) {
    const Value steps =
        clamp(cast(quantise(x, request.form), DataType::float32), request.low, request.high);
    return cast(steps, request.form.type);
  }
  const bool raises = is_map(x, Function::max);
  const auto bound = raises || is_map(x, Function::min) ? uniform_number(x.input(1)) : std::nullopt;
  if (bound && !std::isnan(*bound)) {
    const auto limit = static_cast<float>(*bound);
    const Request bounded =
        raises ? request.within(limit, INFINITY) : request.within(-INFINITY, limit);
    if (const auto result = in_integers(x.input(), bounded, depth + 1)) return result;
  }
  if (can_look_through(x, depth)) {
    const Values parts = look_through(
        x, depth, [&](Value part, int next) { return in_integers(part, request, next); });
    if (parts.empty()) return {};
    return reapplied(x, parts);
  }
  if (const auto result = product_in_integers(x, request)) return result;
  if (const auto result = reduction_in_integers(x, request)) return result;
  if (const auto result = interpolation_in_integers(x, request)) return result;
  return elementwise_in_integers(x, request);
}

}  // namespace
}  // namespace integer

void keep_integers(Graph& graph) {
  rewrite(graph, [](const Node& node, const Values& inputs, const UseCounts&) {
    const std::optional<Value> as_int8 = integer::without_uint8(node, inputs[0]);
    return as_int8 ? as_int8 : integer::move_integers(node, inputs);
  });
}

void use_integer_kernels(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            const auto* op = node.as<ops::Quantise>();
            if (op == nullptr) return integer::move_integers(node, inputs);
            return integer::in_integers(inputs[0], {op->quantisation});
          });
  rewrite(graph,
          [](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            if (!ops::is_product(node)) return {};
            return integer::product_of_bytes(node.op->apply(inputs)[0]);
          });
}

void convert_in_floats(Graph& graph) {
  rewrite(graph,
          [](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            const auto* op = dynamic_cast<const ops::Conversion*>(node.op.get());
            if (op == nullptr) return {};
            return op->in_floats(inputs[0]);
          });
}

}  // namespace runnel
