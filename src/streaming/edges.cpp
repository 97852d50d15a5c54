// Slices and concatenations along time: crops, padding, and frames taken from either end.
#include <algorithm>
#include <cstdlib>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/elementwise.h"
#include "streaming/rules.h"

namespace runnel::streaming {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

Signal cropped(Signal x, int64_t front, int64_t back) {
  const int64_t head = x.length_of(x.head) - front, tail = x.length_of(x.tail) - back;
  x.head = head > 0 ? slice(x.head, x.axis, front, head) : Value();
  x.tail = tail > 0 ? slice(x.tail, x.axis, 0, tail) : Value();
  x.delay += front;
  x.surplus -= front + back;
  return x;
}

/// `fresh` while `counter` is at most `last`, and its value from then ever after.
Value held_after(StepState& state, Value counter, int64_t last, Value fresh) {
  const Value held = state.add("held", fresh.type(), fresh.shape());
  const Value value =
      select(map(Function::less_equal, counter, static_cast<double>(last)), fresh, held);
  state.set_next(held, value);
  return value;
}

/// `count` frames, `skipped` frames from the start.
Excerpt first_frames(StepState& state, const Signal& x, int64_t skipped, int64_t count) {
  const int64_t arrival = floor_ratio(skipped + count - 1 + x.delay, x.rate());
  const int64_t step = std::max(arrival, x.head_step);
  const Value frames = read(state, x, skipped - step * x.rate(), {count});
  return {held_after(state, state.steps_taken(step + 1), step, frames), false, step};
}

/// `count` frames, `skipped` frames from the end.
Excerpt last_frames(StepState& state, const Signal& x, int64_t skipped, int64_t count) {
  if (x.head && !x.head.is_constant()) {
    return last_frames(state, aligned(state, x, x.least_delay()), skipped, count);
  }
  const int64_t step = std::max<int64_t>(ceil_ratio(x.owed() - skipped, x.rate()), 0);
  const Value frames = read(state, x, x.surplus - skipped - count - (step - 1) * x.rate(), {count});
  return {state.flushes() ? held_after(state, state.flush_step(), step, frames) : frames, true,
          step};
}

/// What is put before or after a signal.
struct Margin {
  Values parts;
  int64_t length = 0;
  /// As in Excerpt.
  int64_t step = 0;
};

Margin margin_of(const Conversion& conversion, std::span<const Value> parts, int axis,
                 bool is_after) {
  Margin margin;
  for (const Value part : parts) {
    const Streamed streamed = conversion.of(part);
    const auto* excerpt = std::get_if<Excerpt>(&streamed);
    if (std::holds_alternative<Signal>(streamed)) {
      fail("joins signals end to end, so the second must wait for all of the first");
    }
    if (excerpt != nullptr && excerpt->is_of_end != is_after) {
      fail("pads one end of the signal with frames from the other");
    }
    margin.parts.push_back(excerpt != nullptr ? excerpt->value : part);
    margin.length += part.dim(axis);
    if (excerpt != nullptr) margin.step = std::max(margin.step, excerpt->step);
  }
  return margin;
}

}  // namespace

Results stream_slice(Conversion& conversion, Node& node) {
  const Slice& cut = *node.as<Slice>();
  if (cut.axis != time_axis(conversion, node)) return stream_elementwise(conversion, node);
  const Signal x = unmerged(*conversion.signal_of(node.inputs[0]));
  const int64_t length = node.inputs[0].dim(cut.axis);
  const int64_t span = (cut.count - 1) * std::abs(cut.step) + 1;
  const int64_t front = cut.step > 0 ? cut.start : cut.start - span + 1;
  const int64_t back = length - front - span;
  const bool keeps_most = 2 * span > length;
  if (cut.step < 0 && keeps_most) fail("reverses time, so each output needs the whole future");

  if (cut.count == 1 || cut.step < 0 || (conversion.is_long && !keeps_most)) {
    Excerpt excerpt = back <= front ? last_frames(conversion.state, x, back, span)
                                    : first_frames(conversion.state, x, front, span);
    excerpt.value = slice(excerpt.value, cut.axis, cut.start - front, cut.count, cut.step);
    return {excerpt};
  }
  // Frames that the stride would skip anyway are not part of the crop.
  const Signal kept = cropped(x, front, std::max<int64_t>(back - cut.step + 1, 0));
  if (cut.step == 1) return {kept};
  return {sliding_windows(conversion.state, kept, {1, cut.step}).changed([](Value part) {
    return squeeze(part, part.rank() - 1);
  })};
}

Results stream_concat(Conversion& conversion, Node& node) {
  const int axis = node.as<Concat>()->axis;
  if (axis != time_axis(conversion, node)) return stream_elementwise(conversion, node);
  const auto body = std::ranges::find_if(
      node.inputs, [&](Value part) { return conversion.signal_of(part) != nullptr; });
  Margin before = margin_of(conversion, {node.inputs.begin(), body}, axis, false);
  Margin after = margin_of(conversion, {body + 1, node.inputs.end()}, axis, true);

  Signal x = unmerged(*conversion.signal_of(*body));
  // The padding can start only once the stream knows that the signal has ended, and what with.
  const int64_t least_owed = std::max<int64_t>(after.step - 1, 0) * x.rate();
  if (after.length > 0 && x.owed() < least_owed) {
    x = aligned(conversion.state, x, std::max(x.least_delay(), least_owed - x.surplus));
  }
  if (x.head) before.parts.push_back(x.head);
  if (x.tail) after.parts.insert(after.parts.begin(), x.tail);
  if (before.length > 0) x.head = concat(before.parts, axis);
  if (after.length > 0) x.tail = concat(after.parts, axis);
  x.head_step = std::max(x.head_step, before.step);
  x.delay -= before.length;
  x.surplus += before.length + after.length;
  return {x};
}

}  // namespace runnel::streaming
