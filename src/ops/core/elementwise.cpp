#include "ops/core/elementwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/fused_map.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

bool is_comparison(Function function) {
  return function == Function::equal || function == Function::less ||
         function == Function::less_equal;
}

bool needs_fractions(Function function) {
  return function >= Function::sqrt && function <= Function::atan;
}

void check_types(Function function, const Values& inputs) {
  if (std::ssize(inputs) != kernels::arity(function)) {
    fail("{} takes {} inputs, not {}", name_of(function), kernels::arity(function), inputs.size());
  }
  const DataType type = inputs.back().type();
  const bool selects = function == Function::select;
  if (selects && inputs[0].type() != DataType::boolean) {
    fail("the condition is {}, not bool", name_of(inputs[0].type()));
  }
  if (inputs[selects ? 1 : 0].type() != type) {
    fail("the inputs are {} and {}, but must have one type",
         name_of(inputs[selects ? 1 : 0].type()), name_of(type));
  }
  if (needs_fractions(function) ? !is_floating(type)
                                : function == Function::wrap_index && is_floating(type)) {
    unsupported("{} of {}", name_of(function), name_of(type));
  }
}

/// A cheaper form that gives the same values, before broadcasting.
std::optional<Value> shortcut(Function function, const Values& inputs) {
  const Value a = inputs[0];
  if (function == Function::identity) return a;
  // Looking into a second constant could mean computing weights that are never needed.
  if (inputs.size() == 1 ||
      (a.is_constant() && function != Function::select && inputs[1].size() > 1))
    return {};
  if (function == Function::multiply && a == inputs[1]) return map(Function::square, a);
  const std::optional<double> number = uniform_number(function == Function::select ? a : inputs[1]);
  if (!number) return {};
  int exponent = 0;
  switch (function) {
    case Function::select: return inputs[*number != 0 ? 1 : 2];
    case Function::add:
    case Function::subtract:
      if (*number == 0) return a;
      break;
    case Function::multiply:
      if (*number == 1) return a;
      break;
    case Function::divide:
      // Only a power of two has an exact reciprocal, which must be far from denormal.
      if (is_floating(a.type()) && std::frexp(*number, &exponent) == 0.5 &&
          std::abs(exponent) < 100) {
        return a * (1 / *number);
      }
      break;
    case Function::pow:
      if (*number == 1) return a;
      if (*number == 2) return map(Function::square, a);
      if (*number == 3) return map(Function::square, a) * a;
      if (*number == 0.5) return map(Function::sqrt, a);
      break;
    default: break;
  }
  return {};
}

/// Whether the lane_map kernel can do it. Operand 0 is the output.
bool fits_lanes(const kernels::WideMapParams& params, const std::array<View, 4>& views) {
  using enum DataType;
  const auto is_adjacent = [&](int i) {
    return std::cmp_equal(params.inner.stride[i], size_of(views[i].type));
  };
  const auto repeats = [&](int i) { return params.inner.stride[i] == 0; };
  const auto is_run = [&](int i) { return is_adjacent(i) || repeats(i); };
  const auto is_small_run = [&](int i) {
    const DataType type = views[i].type;
    return is_run(i) && (type == int32 || type == int8 || type == uint8);
  };
  const auto casts = [&](DataType from, DataType to) {
    return views[1].type == from && views[0].type == to && is_adjacent(1);
  };
  if (!is_adjacent(0)) return false;
  switch (params.function) {
    case Function::select:
      return size_of(views[0].type) == 1 && repeats(1) && is_run(2) && is_run(3);
    case Function::identity:
      return casts(float16, float32) || casts(float32, float16) ||
             (is_small_run(0) && is_small_run(1));
    case Function::add:
    case Function::subtract:
    case Function::multiply: return is_small_run(0) && is_small_run(1) && is_small_run(2);
    default: return false;
  }
}

void lower_wide(Lowering& lowering, Node& node, Function function) {
  const Value result = node.output();
  std::array<View, 4> views;
  for (size_t i = 0; i < node.inputs.size(); ++i) views[i + 1] = lowering.view(node.inputs[i]);
  const auto whole = std::ranges::find(views, result.shape(), &View::shape);
  const Axes order = whole != views.end() ? whole->memory_order() : axis_range(0, result.rank());
  views[0] = lowering.allocate(result, order, 0);
  kernels::WideMapParams params;
  params.function = function;
  params.arithmetic = kernel_type(node.inputs.back().type());
  for (size_t i = 0; i <= node.inputs.size(); ++i) params.types[i] = kernel_type(views[i].type);
  auto loops = loops_over(result.shape(), views[0].memory_order(), views, StrideUnit::bytes);
  params.inner = take_loop(loops, loops.begin());
  assign(params.outer, loops);
  if (fits_lanes(params, views)) {
    lowering.emit(kernels::LaneMapParams{params}, {views.begin(), views.end()}, views[0]);
  } else {
    lowering.emit(params, {views.begin(), views.end()}, views[0]);
  }
}

void lower_one(Lowering& lowering, Node& node, Function function) {
  if (!runs_on_floats(node)) return lower_wide(lowering, node, function);
  lower_program(lowering, *compile_program({&node}), node.output());
}

}  // namespace

const char* name_of(Function function) {
  static constexpr std::array names = {
      "identity", "negate",     "abs",   "sign",  "floor",      "ceil",      "round",
      "square",   "sqrt",       "exp",   "expm1", "log",        "sigmoid",   "tanh",
      "softplus", "erf",        "sin",   "cos",   "atan",       "add",       "subtract",
      "multiply", "divide",     "min",   "max",   "pow",        "remainder", "modulo",
      "leaky",    "wrap_index", "equal", "less",  "less_equal", "select"};
  static_assert(names.size() == static_cast<size_t>(Function::select) + 1);
  return names[std::to_underlying(function)];
}

bool commutes(Function function) {
  return function == Function::add || function == Function::multiply || function == Function::min ||
         function == Function::max || function == Function::equal;
}

bool is_map(Value value, Function function) {
  const auto* op = value.made_by<Map>();
  return op != nullptr && op->function == function;
}

Value map(Function function, Values inputs) {
  check_types(function, inputs);
  Shape shape;
  for (const Value input : inputs) shape = broadcast_shapes(shape, input.shape());
  // The work is done once, before any repetition that all the inputs share.
  Shape computed;
  for (Value& input : inputs) {
    if (input.made_by<Broadcast>() != nullptr) input = input.input();
    input = with_rank(input, static_cast<int>(shape.size()));
    computed = broadcast_shapes(computed, input.shape());
  }
  if (commutes(function) && inputs[0].is_constant()) std::swap(inputs[0], inputs[1]);
  std::optional<Value> result = shortcut(function, inputs);
  if (!result) {
    const DataType type = is_comparison(function) ? DataType::boolean : inputs.back().type();
    result = emit(Map(function), std::move(inputs), type, std::move(computed));
  }
  return broadcast(*result, std::move(shape));
}

Value cast(Value x, DataType type) {
  // Widening an integer loses nothing, so the next cast may as well start from before it.
  const bool is_widened = x.made_by<Cast>() != nullptr && x.type() == DataType::int64 &&
                          !is_floating(x.input().type()) && x.input().type() != DataType::uint64;
  if (is_widened) x = x.input();
  if (x.type() == type) return x;
  if (x.made_by<Broadcast>() != nullptr) return broadcast(cast(x.input(), type), x.shape());
  return emit(Cast(type), {x}, type, x.shape());
}

Value map(Function function, Value a, double b) { return map(function, a, scalar_like(a, b)); }
Value logical_not(Value x) { return map(Function::equal, x, 0.0); }
Value clamp(Value x, double low, double high) {
  return map(Function::min, map(Function::max, x, low), high);
}
Value operator-(double a, Value b) { return scalar_like(b, a) - b; }
Value operator/(double a, Value b) { return scalar_like(b, a) / b; }

std::string Map::describe() const { return name_of(function); }
Values Map::apply(const Values& inputs) const { return {map(function, inputs)}; }
void Map::lower(Lowering& lowering, Node& node) const { lower_one(lowering, node, function); }

std::string Cast::describe() const { return std::string("cast ") + name_of(type); }
Values Cast::apply(const Values& inputs) const { return {cast(inputs[0], type)}; }
void Cast::lower(Lowering& lowering, Node& node) const {
  lower_one(lowering, node, Function::identity);
}

}  // namespace runnel::ops
