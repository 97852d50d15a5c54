#include "ops/core/history.h"

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {

HistoryOutputs history(Value frames, Value ring, Value oldest, const Taps& taps) {
  if (frames.rank() != 2 || ring.shape() != with_size(frames.shape(), 0, ring.dim(0)) ||
      ring.type() != frames.type() || frames.dim(0) > ring.dim(0) ||
      taps.extent() > ring.dim(0) + frames.dim(0)) {
    fail("a ring of {} cannot take {} and give {} rows", to_string(ring.shape()),
         to_string(frames.shape()), taps.extent());
  }
  const Values results = emit_all(std::make_shared<History>(taps), {frames, ring, oldest},
                                  {{frames.type(), {taps.count, taps.rows, frames.dim(1)}},
                                   {ring.type(), ring.shape()},
                                   {DataType::int32, {}}});
  return {results[0], results[1], results[2]};
}

Value primed(Value state, Value is_first, Value fill) {
  return emit(Prime(), {state, is_first, broadcast(fill, state.shape())}, state.type(),
              state.shape());
}

bool is_left_in_place(Value next, Value state) {
  if (next.made_by<History>() != nullptr && next.index() > 0) next = next.input(next.index());
  return (next.made_by<Prime>() != nullptr ? next.input() : next) == state;
}

std::string Prime::describe() const { return "prime"; }
Values Prime::apply(const Values& inputs) const {
  return {primed(inputs[0], inputs[1], inputs[2])};
}

void Prime::lower(Lowering& lowering, Node& node) const {
  const View state = lowering.view(node.inputs[0]);
  const View fill = lowering.view(node.inputs[2]);
  const size_t jump = lowering.emit_jump(lowering.view(node.inputs[1]));
  lowering.copy(fill, state);
  lowering.step(jump).destination = lowering.step_count();
  lowering.bind(node.output(), state);
}

std::string History::describe() const {
  return fmt::format("history rows={} count={} spacing={}", taps.rows, taps.count, taps.spacing);
}

Values History::apply(const Values& inputs) const {
  const auto [read, ring, oldest] = history(inputs[0], inputs[1], inputs[2], taps);
  return {read, ring, oldest};
}

void History::lower(Lowering& lowering, Node& node) const {
  const View frames = lowering.dense(node.inputs[0]);
  const View ring = lowering.view(node.inputs[1]);
  const View oldest = lowering.view(node.inputs[2]);
  const View output = lowering.allocate_dense(node.output(0));
  lowering.bind(node.output(1), ring);
  lowering.bind(node.output(2), oldest);
  const auto row_bytes = ring.shape[1] * static_cast<int64_t>(size_of(ring.type));
  lowering.emit(kernels::HistoryParams{row_bytes, ring.shape[0], frames.shape[0], taps.count,
                                       taps.rows, taps.spacing},
                {frames, ring, oldest, output}, output);
}

}  // namespace runnel::ops
