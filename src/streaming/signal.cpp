#include "streaming/signal.h"

#include <algorithm>
#include <functional>

#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/view.h"
#include "streaming/time_constants.h"

namespace runnel::streaming {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// The offline numbers of some frames at step 0, in a shape that broadcasts to those frames.
struct Numbers {
  Shape shape;
  std::vector<int64_t> values;

  Numbers(const Signal& signal, int64_t first, const Taps& taps)
      : shape(with_size(Shape(signal.frames.rank(), 1), signal.axis, taps.rows * signal.stacked)) {
    if (taps.count > 1) shape.push_back(taps.count);
    for (int64_t row = 0; row < taps.rows * signal.stacked; ++row) {
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        values.push_back(first + row % taps.rows + tap * taps.spacing);
      }
    }
  }
  /// Those of the signal's own frames.
  explicit Numbers(const Signal& signal) : Numbers(signal, -signal.delay, {signal.rate()}) {}

  /// A function of each, as a constant: one element if they are all the same.
  template <class Function>
  Value table(Graph& graph, Function function) const {
    std::vector<int64_t> results(values.size());
    std::ranges::transform(values, results.begin(), function);
    const bool is_uniform =
        std::ranges::adjacent_find(results, std::not_equal_to()) == results.end();
    return is_uniform ? ops::integer_table(graph, {}, {results[0]})
                      : ops::integer_table(graph, shape, results);
  }
};

/// Whether each frame's number has reached `number`. Null if that is always so.
Value has_reached(StepState& state, const Signal& signal, const Numbers& numbers, int64_t number) {
  const auto first_step = [&](int64_t frame) {
    return std::max<int64_t>(ceil_ratio(number - frame, signal.rate()), 0);
  };
  const int64_t horizon = first_step(numbers.values.front());
  if (horizon == 0) return {};
  return map(Function::less_equal, numbers.table(signal.frames.graph(), first_step),
             state.steps_taken(horizon));
}

/// Whether each frame is more than `margin` from the end. Null if no flush will ask.
Value is_short_of_end(StepState& state, const Signal& signal, const Numbers& numbers,
                      int64_t margin) {
  if (!state.flushes()) return {};
  const auto first_step_past = [&](int64_t frame) {
    return ceil_ratio(signal.surplus - margin - frame, signal.rate()) + 1;
  };
  return map(Function::less, state.flush_step(),
             numbers.table(signal.frames.graph(), first_step_past));
}

/// The frames of a head or tail for each of `numbers`, given the int64 that is added to them to
/// count from the start of that edge. Those that miss it get any of its frames.
Value edge_frames(Value edge, int axis, const Numbers& numbers, Value offset) {
  const bool has_taps = std::ssize(numbers.shape) > edge.rank();
  if (const Value frame = repeated_frame(edge, axis)) {
    return has_taps ? unsqueeze(frame, frame.rank()) : frame;
  }
  Shape shape = {numbers.shape[axis]};
  if (has_taps) shape.push_back(numbers.shape.back());
  const Value places = ops::integer_table(edge.graph(), shape, numbers.values) + offset;
  const Value frames =
      gather(edge, clamp(places, 0, static_cast<double>(edge.dim(axis) - 1)), axis);
  return has_taps ? move_axis(frames, axis + 1, edge.rank()) : frames;
}

Value with_head(StepState& state, const Signal& signal, Value frames, const Numbers& numbers) {
  const Value is_past_head = has_reached(state, signal, numbers, signal.length_of(signal.head));
  if (!is_past_head) return frames;
  const Value offset = state.steps_taken(0) * static_cast<double>(signal.rate());
  return select(is_past_head, frames, edge_frames(signal.head, signal.axis, numbers, offset));
}

Value with_tail(StepState& state, const Signal& signal, Value frames, const Numbers& numbers) {
  const int64_t length = signal.length_of(signal.tail);
  const Value is_before_tail = is_short_of_end(state, signal, numbers, length);
  if (!is_before_tail) return frames;
  const Value offset = state.flush_step() * static_cast<double>(signal.rate()) +
                       static_cast<double>(length - signal.surplus - signal.rate());
  return select(is_before_tail, frames, edge_frames(signal.tail, signal.axis, numbers, offset));
}

/// Time first. A convolution's channels, on axis 1, go last, which is how kernels like them.
Axes history_order(int rank, int time) {
  Axes order = axis_range(0, rank);
  if (time > 1) order = moved_last(order, {1});
  std::erase(order, time);
  order.insert(order.begin(), time);
  return order;
}

bool is_zeros(Value constant) { return runnel::is_zeros(evaluate(constant)); }

/// The frame that a head or tail repeats, if it is constant and does.
Value constant_fill(Value edge, int axis) {
  return edge && edge.is_constant() ? repeated_frame(edge, axis) : Value();
}

/// As `read`, from the row of `frames` at `offset`, which is negative for an earlier step's. Before
/// the first step, each frame is `fill` if that is not null.
Value window(StepState& state, Value frames, int axis, int64_t offset, const Taps& taps,
             Value fill) {
  if (offset >= 0) {
    const Value covered = slice(frames, axis, offset, taps.extent());
    return taps.count > 1 ? unfold(covered, axis, {taps.count, 1, taps.spacing}) : covered;
  }
  const Axes order = history_order(frames.rank(), axis);
  const int64_t rate = frames.dim(axis);
  const auto as_rows = [&](Value x) {
    return reshape(transpose(x, order), {x.dim(axis), frames.size() / rate});
  };
  const Value first_row = fill && !is_zeros(fill) ? as_rows(fill) : Value();
  Shape shape = with_size(permuted(frames.shape(), order), 0, taps.rows);
  Axes restored = inverse_permutation(order);
  if (taps.count > 1) {
    shape.insert(shape.begin(), taps.count);
    for (int& each : restored) ++each;
    restored.push_back(0);
  }
  return transpose(reshape(state.history(as_rows(frames), -offset, taps, first_row), shape),
                   restored);
}

Signal unstacked(const Signal& signal) {
  Signal result = signal.changed([&](Value part) {
    Shape shape = with_size(part.shape(), signal.axis, signal.length_of(part));
    shape.insert(shape.begin() + signal.axis, signal.stacked);
    return reshape(part, shape);
  });
  ++result.axis;
  result.stacked = 1;
  return result;
}

Signal restacked(const Signal& signal, const Signal& like) {
  Signal result = signal.changed([&](Value part) {
    return reshape(
        part, with_size(like.frames.shape(), like.axis, like.stacked * signal.length_of(part)));
  });
  result.axis = like.axis;
  result.stacked = like.stacked;
  return result;
}

}  // namespace

int64_t Signal::least_delay() const {
  return head && !head.is_constant() ? std::max(delay, head_step * rate()) : delay;
}

Value read(StepState& state, const Signal& signal, int64_t first, const Taps& taps) {
  // Padding that repeats one frame is applied to each frame once, before it is stored. Any other
  // must be applied to every window.
  const Value head_fill = constant_fill(signal.head, signal.axis);
  const Value tail_fill = constant_fill(signal.tail, signal.axis);
  Value frames = signal.frames;
  if (head_fill) frames = with_head(state, signal, frames, Numbers(signal));
  if (tail_fill) frames = with_tail(state, signal, frames, Numbers(signal));

  // Unless the head is ahead of the first step, nothing that matters reads what came before.
  frames = window(state, frames, signal.axis, first + signal.delay, taps,
                  signal.delay < 0 ? head_fill : Value());
  if (signal.head && !head_fill) frames = with_head(state, signal, frames, {signal, first, taps});
  if (signal.tail && !tail_fill) frames = with_tail(state, signal, frames, {signal, first, taps});
  return frames;
}

Signal aligned(StepState& state, const Signal& signal, int64_t delay) {
  if (delay == signal.delay && !signal.head && !signal.tail) return signal;
  if (signal.stacked > 1) return restacked(aligned(state, unstacked(signal), delay), signal);
  Signal result{read(state, signal, -delay, {signal.rate()}), signal.axis, 1, delay,
                signal.surplus};
  if (delay < 0) result.head = slice(signal.head, signal.axis, 0, -delay);
  return result;
}

Value has_started(StepState& state, const Signal& signal) {
  return has_reached(state, signal, Numbers(signal), 0);
}

Value has_not_ended(StepState& state, const Signal& signal) {
  return is_short_of_end(state, signal, Numbers(signal), 0);
}

Value both(Value first, Value second) {
  if (first && second) return map(Function::min, first, second);
  return first ? first : second;
}

Value zero_unless(Value condition, Value x) {
  return condition ? select(condition, x, scalar_like(x, 0)) : x;
}

}  // namespace runnel::streaming
