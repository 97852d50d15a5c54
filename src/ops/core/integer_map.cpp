#include <fmt/format.h>

#include "ops/core/constant.h"
#include "ops/core/fused_map.h"
#include "ops/core/integer.h"
#include "ops/core/linear_form.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

using kernels::IntegerMapParams;
using kernels::IntegerSoftmaxParams;

struct IntegerMap final : Op {
  explicit IntegerMap(const IntegerMapParams& settings) : params(settings) {}

  bool reads_b_by_element(const Values& inputs) const {
    return inputs[1] && params.kind != IntegerMapParams::Kind::look_up;
  }

  std::string describe() const override {
    std::string text = fmt::format("integer_map kind={} type={} zero_points={} low={} high={}",
                                   static_cast<int>(params.kind), static_cast<int>(params.types[0]),
                                   fmt::join(params.zero_points, ","), params.low, params.high);
    for (const auto [multiplier, shifts] : params.rescales)
      text += fmt::format(" {}/{}", multiplier, shifts);
    return text;
  }
  Values apply(const Values& inputs) const override {
    const Shape shape = reads_b_by_element(inputs)
                            ? broadcast_shapes(inputs[0].shape(), inputs[1].shape())
                            : inputs[0].shape();
    return {emit(*this, inputs, static_cast<DataType>(params.types[0]), shape)};
  }
  void lower(Lowering& lowering, Node& node) const override {
    const Value result = node.output();
    const Values inputs(node.inputs.begin(),
                        node.inputs.begin() + (reads_b_by_element(node.inputs) ? 2 : 1));
    const Axes order = elementwise_order(lowering, inputs, result);
    IntegerMapParams placed = params;
    std::array<View, IntegerMapParams::operand_count> views;
    for (size_t i = 0; i < inputs.size(); ++i) {
      const bool serves =
          !inputs[i].is_constant() &&
          (order.empty() || lowering.view(inputs[i]).is_contiguous_along(order.back()));
      views[i + 1] = serves ? lowering.view(inputs[i]) : lowering.arranged(inputs[i], order);
      placed.types[i + 1] = kernel_type(inputs[i].type());
    }
    views[0] = lowering.allocate(result, order, std::min(result.rank(), 1));
    auto loops = loops_over(result.shape(), order, views, StrideUnit::bytes);
    placed.lanes = take_loop(loops, loops.begin());
    assign(placed.outer, loops);
    if (const auto linear = linear_form(placed, result.size())) {
      placed.kind = IntegerMapParams::Kind::linear;
      placed.linear = *linear;
    }
    std::vector<Operand> operands(views.begin(), views.end());
    if (params.kind == IntegerMapParams::Kind::look_up)
      operands.back() = lowering.dense(node.inputs[1]);
    for (size_t i = 1; i <= inputs.size(); ++i)
      operands[0].may_overwrite |= lies_as(views[i], views[0]) ? 1U << i : 0;
    lowering.emit(placed, std::move(operands), views[0]);
  }

  IntegerMapParams params;
};

struct IntegerSoftmax final : Op {
  IntegerSoftmax(const IntegerSoftmaxParams& settings, int along) : params(settings), axis(along) {}

  std::string describe() const override {
    return fmt::format("integer_softmax axis={} steps={} zero_point={}", axis, params.steps_in_one,
                       params.zero_point);
  }
  Values apply(const Values& inputs) const override {
    return {emit(*this, inputs, DataType::int8, inputs[0].shape())};
  }
  void lower(Lowering& lowering, Node& node) const override {
    const View input = lowering.contiguous(node.inputs[0], axis);
    const Axes order = moved_last(input.memory_order(), {axis});
    const View output = lowering.allocate(node.output(), order, 1);
    IntegerSoftmaxParams placed = params;
    placed.length = input.shape[axis];
    assign(placed.rows, loops_over<3>(with_size(input.shape, axis, 1), order, {input, {}, output},
                                      StrideUnit::bytes));
    lowering.emit(placed, {input, lowering.dense(node.inputs[1]), output}, output);
  }

  IntegerSoftmaxParams params;
  int axis;
};

}  // namespace

Value integer_map(const IntegerMapParams& params, Value a, Value b) {
  return IntegerMap(params).apply({a, b})[0];
}

size_t integer_map_operands(const Node& node) {
  const auto* op = node.as<IntegerMap>();
  if (op == nullptr) return 0;
  return op->reads_b_by_element(node.inputs) ? 2 : 1;
}

Value integer_softmax(const IntegerSoftmaxParams& params, Value x, int axis, Value powers) {
  return IntegerSoftmax(params, axis).apply({x, powers})[0];
}

}  // namespace runnel::ops
