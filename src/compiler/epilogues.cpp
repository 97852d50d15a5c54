#include <algorithm>
#include <cmath>

#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/product.h"

namespace runnel {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// Exporters put at most a few reshapes and transposes between a layer and its activation.
constexpr int max_views_crossed = 6;

/// A finite scale that varies only along axes that the weights have.
bool can_scale(Value weights, Value scale) {
  if (!weights.is_constant() || !scale.is_constant()) return false;
  for (int axis = 0; axis < scale.rank(); ++axis) {
    if (scale.dim(axis) > weights.dim(axis)) return false;
  }
  return std::ranges::all_of(evaluate_numbers(scale), [](double x) { return std::isfinite(x); });
}

/// function(sums, other) as one product, if its epilogue has room.
std::optional<Value> absorb(Function function, Value sums, Value other) {
  Epilogue epilogue = epilogue_of(sums.node(), sums.node().inputs);
  Value weights = sums.input(1);
  const bool is_linear = !epilogue.slope && !epilogue.clamps();
  const bool bias_is_constant = !epilogue.bias || epilogue.bias.is_constant();
  if (other.is_constant() && (function == Function::subtract || function == Function::divide)) {
    other = function == Function::subtract ? -other : 1.0 / other;
    function = function == Function::subtract ? Function::add : Function::multiply;
  }

  if (function == Function::add && is_linear) {
    Value& addend = (other.is_constant() && bias_is_constant) || epilogue.residual
                        ? epilogue.bias
                        : epilogue.residual;
    if (addend && !(addend.is_constant() && other.is_constant())) return {};
    addend = addend ? addend + other : other;
  } else if (function == Function::multiply && is_linear && !epilogue.residual &&
             bias_is_constant && can_scale(weights, other)) {
    Shape shape = other.shape();
    shape.resize(weights.rank(), 1);
    weights = weights * reshape(other, shape);
    if (epilogue.bias) epilogue.bias = epilogue.bias * other;
  } else if (function == Function::leaky && is_linear) {
    epilogue.slope = other;
  } else if (function == Function::max || function == Function::min) {
    const std::optional<double> number = uniform_number(other);
    if (!number || std::isnan(*number)) return {};
    for (float* bound : {&epilogue.low, &epilogue.high}) {
      const auto limit = static_cast<float>(*number);
      *bound = function == Function::max ? std::max(*bound, limit) : std::min(*bound, limit);
    }
  } else {
    return {};
  }
  // A layer is known by its product's name, not its activation's.
  sums.graph().origin = sums.node().origin;
  return fused_product(sums.input(0), weights, sums.shape(), epilogue);
}

/// `operand`, which broadcasts to the view's output, as it would broadcast to the view's input.
/// Empty if that could take a copy.
std::optional<Value> before_view(Value operand, Value view) {
  if (const auto* transposed = view.made_by<Transpose>()) {
    return transpose(operand, inverse_permutation(transposed->permutation));
  }
  const Shape& from = view.input().shape();
  const std::optional<Shape> shape = reshape_repeated(operand.shape(), view.shape(), from);
  if (!shape) return {};
  const bool only_splits = std::ranges::all_of(
      reshape_groups(operand.shape(), *shape),
      [](const AxisGroup& group) { return group.from_end == group.from_begin + 1; });
  const bool cancels = operand.made_by<Reshape>() != nullptr && operand.input().shape() == from;
  if (!only_splits && !cancels && !operand.is_constant()) return {};
  return reshape(operand, *shape);
}

/// The function applied where inputs[main] is made, if that lets it fuse there.
std::optional<Value> apply_at_source(Function function, Values inputs, size_t main,
                                     const UseCounts& uses, bool products_only, int depth = 0) {
  const Value x = inputs[main];
  if (x.is_constant() || !uses.is_exclusive(x) || depth > max_views_crossed) return {};
  if (products_only && is_product(x.node()) && x.type() == DataType::float32) {
    if (inputs.size() != 2 || (main == 1 && function != Function::add)) return {};
    return absorb(function, x, inputs[1 - main]);
  }
  if (!products_only && x.made_by<Map>() != nullptr && depth > 0) return map(function, inputs);
  if (x.made_by<Reshape>() == nullptr && x.made_by<Transpose>() == nullptr) return {};
  for (Value& input : inputs) {
    const std::optional<Value> before = input == x ? x.input() : before_view(input, x);
    if (!before) return {};
    input = *before;
  }
  const std::optional<Value> result =
      apply_at_source(function, inputs, main, uses, products_only, depth + 1);
  if (!result) return {};
  return x.node().op->apply({*result})[0];
}

}  // namespace

void fuse_epilogues(Graph& graph) {
  rewrite(
      graph,
      [](const Node& node, const Values& inputs, const UseCounts& uses) -> std::optional<Value> {
        const auto* op = node.as<Map>();
        if (op == nullptr) return {};
        for (const bool products_only : {true, false}) {
          for (size_t main = 0; main < inputs.size(); ++main) {
            if (inputs[main].shape() != node.outputs[0].shape) continue;
            if (const auto result =
                    apply_at_source(op->function, inputs, main, uses, products_only))
              return result;
          }
        }
        return {};
      });
}

}  // namespace runnel
