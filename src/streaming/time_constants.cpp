#include "streaming/time_constants.h"

#include <algorithm>
#include <numeric>
#include <optional>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/view.h"

namespace runnel::streaming {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// Frames [first, end) of a constant repeat every `period`.
struct Repetition {
  int64_t first, end, period;
};

/// The longest such run through the middle frame. `rows` has time first.
Repetition repetition_in(const Tensor& rows, int64_t period) {
  const int64_t length = rows.shape()[0];
  const size_t row_bytes = rows.bytes().size() / length;
  const auto row = [&](int64_t index) {
    return rows.bytes().subspan(index * row_bytes, row_bytes);
  };
  const auto recurs = [&](int64_t index) {
    return std::ranges::equal(row(index), row(index + period));
  };
  const int64_t middle = (length - period) / 2;
  Repetition run{middle, middle + period, period};
  while (run.first > 0 && recurs(run.first - 1)) --run.first;
  while (run.end < length && recurs(run.end - period)) ++run.end;
  return run;
}

/// Known by its elements alone, so that it is the same whatever length it was cut from.
Value literal(Value constant) { return constant.graph().add_constant(evaluate(constant)); }

Signal repeating_signal(Value x, const Repetition& run, Signal signal) {
  const int axis = signal.axis;
  const int64_t rate = signal.rate(), tail_length = x.dim(axis) - run.end;
  signal.delay = std::max(signal.delay, tail_length - signal.surplus);
  const int64_t phase = round_up(run.first + signal.delay, run.period) - signal.delay - run.first;
  std::vector<int64_t> places(rate);
  for (int64_t i = 0; i < rate; ++i) places[i] = run.first + (phase + i) % run.period;
  signal.frames = literal(gather(x, ops::integer_table(x.graph(), {rate}, places), axis));
  if (run.first > 0) signal.head = literal(slice(x, axis, 0, run.first));
  if (tail_length > 0) signal.tail = literal(slice(x, axis, run.end, tail_length));
  return signal;
}

/// If each frame of x is the one before plus a fixed amount.
std::optional<Signal> counting_signal(StepState& state, Value x, Signal signal) {
  const int axis = signal.axis;
  const Value exact = cast(x, DataType::float64);
  const auto from = [&](int64_t start) { return slice(exact, axis, start, x.dim(axis) - 1); };
  const Value slope = repeated_frame(from(1) - from(0), axis);
  if (!slope) return {};
  std::vector<int64_t> numbers(signal.rate());
  std::ranges::iota(numbers, -signal.delay);
  const Value frame_numbers =
      state.all_steps_taken() * static_cast<double>(signal.rate()) +
      ops::integer_table(x.graph(), with_size(Shape(x.rank(), 1), axis, signal.rate()), numbers);
  const Value start = literal(slice(exact, axis, 0, 1));
  signal.frames = cast(cast(frame_numbers, DataType::float64) * slope + start, x.type());
  return signal;
}

}  // namespace

Value repeated_frame(Value x, int axis) {
  const int64_t length = x.dim(axis);
  // Slices move through a broadcast and the views after it, so these meet if it repeats the axis.
  if (length == 1 || slice(x, axis, 0, length - 1) == slice(x, axis, 1, length - 1)) {
    const Value frame = slice(x, axis, 0, 1);
    return frame.is_constant() && frame.made_by<Broadcast>() == nullptr ? literal(frame) : frame;
  }
  if (!x.is_constant()) return {};
  const Repetition run = repetition_in(evaluate(move_axis(x, axis, 0)), 1);
  return run.end - run.first == length ? literal(slice(x, axis, 0, 1)) : Value();
}

Signal constant_signal(StepState& state, Value x, int axis, const Signal& like) {
  if (!x.is_constant()) {
    fail(
        "also reads a value as long as the time axis that comes from no streamed input; if an "
        "input "
        "has that axis, stream it too");
  }
  if (like.stacked == 1) {
    // Until it is given its own, the signal's frames only tell its rate.
    const Signal timing{filled(x.graph(), x.type(), with_size(x.shape(), axis, like.rate()), 0),
                        axis, 1, std::max<int64_t>(like.delay, 0), like.surplus};
    const Tensor rows = evaluate(move_axis(x, axis, 0));
    const int64_t length = x.dim(axis);
    for (int64_t period = 1; period <= std::min(like.rate(), length / 2); ++period) {
      if (like.rate() % period != 0) continue;
      const Repetition run = repetition_in(rows, period);
      if (run.end - run.first > std::max(length / 2, 2 * period)) {
        return repeating_signal(x, run, timing);
      }
    }
    if (const auto counting = counting_signal(state, x, timing)) return *counting;
  }
  fail("reads a constant that differs from frame to frame, such as a table of positions");
}

}  // namespace runnel::streaming
