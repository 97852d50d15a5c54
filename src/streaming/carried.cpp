// Primitives that carry a value from each frame to the next.
#include <algorithm>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/recurrent.h"
#include "ops/core/reduce.h"
#include "streaming/rules.h"

namespace runnel::streaming {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// The axis of each of a recurrent layer's operands that matches one of its input's.
Axes operand_axes(const Node& node, int axis) {
  // Each operand's place in the list, found by marking it.
  const Value mark = node.inputs[0];
  const auto place_of = [&](Value RecurrentInputs::* operand) {
    RecurrentInputs marked;
    marked.*operand = mark;
    const Values all = marked.values();
    return std::ranges::find(all, mark) - all.begin();
  };
  Axes axes(node.inputs.size(), no_time);
  axes[place_of(&RecurrentInputs::input)] = axes[place_of(&RecurrentInputs::mask)] = axis;
  axes[place_of(&RecurrentInputs::attention)] = axis;
  if (axis == 1)
    axes[place_of(&RecurrentInputs::hidden)] = axes[place_of(&RecurrentInputs::cell)] = 0;
  return axes;
}

/// The value that a layer starts this step from.
Value resumed(StepState& state, Value carried, Value initial) {
  if (uniform_number(initial) == 0.0) return carried;
  return select(state.is_first_step(), initial, carried);
}

Results along_time(Conversion& conversion, Node& node, const Signal& x) {
  const Recurrent& layer = *node.as<Recurrent>();
  if (layer.reversed) {
    fail(
        "runs backwards in time, as half of a bidirectional layer does, so each output needs the "
        "whole future");
  }
  const Values outputs = node.all_outputs();
  const bool gives_state = std::any_of(outputs.begin() + 1, outputs.end(), conversion.is_used);
  StepState& state = conversion.state;
  // A final state must not run on into frames that a crop removes.
  const int64_t least_delay = gives_state ? std::max<int64_t>(-x.surplus, 0) : 0;
  auto [timing, operands] = aligned_operands(conversion, node, operand_axes(node, 0), least_delay);
  RecurrentInputs in = RecurrentInputs::from(operands);

  timing.frames = in.input;
  const Value is_inside =
      both(has_started(state, timing), gives_state ? has_not_ended(state, timing) : Value());
  if (is_inside) {
    const Value mask = reshape(is_inside, {is_inside.size(), 1});
    in.mask = broadcast(both(in.mask, mask), {in.input.dim(0), in.input.dim(1)});
  }
  const Value hidden = state.add("hidden", in.hidden.type(), in.hidden.shape());
  const Value cell = in.cell ? state.add("cell", in.cell.type(), in.cell.shape()) : Value();
  in.hidden = resumed(state, hidden, in.hidden);
  if (cell) in.cell = resumed(state, cell, in.cell);
  const Values next = layer.apply(in.values());
  state.set_next(hidden, next[1]);
  if (cell) state.set_next(cell, next[2]);

  // One frame's sequence is its final state, which spares the layer a second store. In integers
  // the two differ in width.
  const bool is_one_store = timing.rate() == 1 && layer.equations.cell_bits < 0;
  timing.frames = is_one_store ? unsqueeze(next[1], 0) : next[0];
  Results results = {timing};
  for (size_t i = 1; i < next.size(); ++i) {
    results.emplace_back(Excerpt{next[i], true, ceil_ratio(timing.owed(), timing.rate())});
  }
  return results;
}

}  // namespace

Results stream_recurrent(Conversion& conversion, Node& node) {
  const Signal* x = conversion.signal_of(node.inputs[0]);
  if (x == nullptr || x->axis == 2) fail("does not take time as its steps or as its batch");
  if (x->axis == 0) return along_time(conversion, node, unmerged(*x));
  // Each frame is a sequence of its own, as across the bands of a spectrum.
  Axes output_axes(node.outputs.size(), 0);
  output_axes[0] = 1;
  return frame_by_frame(conversion, node, {operand_axes(node, 1), output_axes});
}

Results stream_cumulative_sum(Conversion& conversion, Node& node) {
  const int axis = node.as<CumulativeSum>()->axis;
  if (axis != time_axis(conversion, node)) return stream_elementwise(conversion, node);
  StepState& state = conversion.state;
  Signal x = unmerged(aligned_operands(conversion, node, {axis}, 0).first);
  const Value total = state.add("total", x.frames.type(), with_size(x.frames.shape(), axis, 1));
  const Value terms = concat({total, zero_unless(has_started(state, x), x.frames)}, axis);
  x.frames = slice(cumulative_sum(terms, axis), axis, 1, x.rate());
  state.set_next(total, slice(x.frames, axis, x.rate() - 1, 1));
  return {x};
}

}  // namespace runnel::streaming
