#include "ops/core/normalise.h"

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {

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
  const View input = lowering.contiguous(node.inputs[0], axis);
  const Axes order = moved_last(input.memory_order(), {axis});
  const std::array views = {input, lowering.allocate(node.output(), order, 1)};
  kernels::NormaliseParams params{kind, epsilon, input.shape[axis]};
  assign(params.rows,
         loops_over(with_size(input.shape, axis, 1), order, views, StrideUnit::elements));
  Step& step = lowering.emit(params, {views.begin(), views.end()}, views[1]);
  if (lies_as(input, views[1]))
    step.operands[1].may_overwrite = 1U << kernels::NormaliseParams::input;
}

}  // namespace runnel::ops
