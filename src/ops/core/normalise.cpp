#include "ops/core/normalise.h"

#include <algorithm>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

int64_t elements_inside(Value x, const Axes& order, int axis) {
  int64_t count = 1;
  for (auto inner = order.rbegin(); *inner != axis; ++inner) count *= x.dim(*inner);
  return count;
}

/// The layout in which each lane takes a row of its own, if the rows lie so already, or are short
/// enough to repay two transpositions.
std::optional<Axes> interleaving_order(Lowering& lowering, Value x, int axis) {
  const int64_t lanes = lowering.geometry().lanes;
  if (lanes == 1) return {};
  Axes order = lowering.view(x).memory_order();
  if (2 * elements_inside(x, order, axis) > lanes) return order;
  if (2 * x.dim(axis) > lanes || x.size() < lanes * x.dim(axis)) return {};
  const auto place = std::ranges::find(order, axis);
  std::rotate(order.begin(), place, place + 1);
  return order;
}

}  // namespace

Value normalise(Normalisation kind, Value x, int axis, float epsilon) {
  check_axis(x, axis);
  if (x.type() != DataType::float32) unsupported("normalising {}", name_of(x.type()));
  return emit(Normalise(kind, axis, epsilon), {x}, x.type(), x.shape());
}

std::string Normalise::describe() const {
  return fmt::format("normalise kind={} axis={} epsilon={}", static_cast<int>(kind), axis, epsilon);
}

Values Normalise::apply(const Values& inputs) const {
  return {normalise(kind, inputs[0], axis, epsilon)};
}

void Normalise::lower(Lowering& lowering, Node& node) const {
  const Value x = node.inputs[0];
  const std::optional<Axes> interleaving = interleaving_order(lowering, x, axis);
  const View input =
      interleaving ? lowering.arranged(x, *interleaving) : lowering.contiguous(x, axis);
  const Axes order = interleaving ? *interleaving : moved_last(input.memory_order(), {axis});
  const Axes matrix(std::ranges::find(order, axis), order.end());
  const std::array views = {
      input, lowering.allocate(node.output(), order, static_cast<int>(matrix.size()))};
  kernels::NormaliseParams params{kind, epsilon, x.dim(axis), elements_inside(x, order, axis)};
  Shape outer = x.shape();
  for (const int each : matrix) outer[each] = 1;
  assign(params.rows, loops_over(outer, order, views, StrideUnit::elements));
  Step& step = lowering.emit(params, {views.begin(), views.end()}, views[1]);
  if (lies_as(input, views[1]))
    step.operands[1].may_overwrite = 1U << kernels::NormaliseParams::input;
}

}  // namespace runnel::ops
