// A value of the offline model that has a time axis, as a step sees it.
//
// Frames are numbered as offline. With `rate` frames to a step, step n holds those from
// n * rate - delay. Frames outside the offline value are arbitrary, even NaN, and nothing that is
// inside an output may depend on them.
#pragma once

#include "graph/graph.h"
#include "streaming/step_state.h"

namespace runnel::streaming {

struct Signal {
  Value frames;
  int axis = 0;
  /// The axis holds this many sequences end to end, as after a reshape of [batch, time] to one
  /// axis.
  int64_t stacked = 1;
  /// Negative when padding puts the first frames ahead of the first step.
  int64_t delay = 0;
  /// After n steps, the offline value is n * rate + surplus frames long.
  int64_t surplus = 0;

  /// Optional: the first and the last offline frames, which `frames` does not bring. They come from
  /// padding. The head covers at least the frames that are ahead of the first step, and the tail
  /// starts only after the signal has ended.
  Value head, tail;
  /// The first step that knows the head, if it is not constant.
  int64_t head_step = 0;

  int64_t rate() const { return length_of(frames); }
  /// In frames: of `frames`, `head` or `tail`.
  int64_t length_of(Value part) const { return part ? part.dim(axis) / stacked : 0; }
  /// The frames that are still to come when the input ends.
  int64_t owed() const { return delay + surplus; }
  /// The least delay at which `aligned` can give its frames.
  int64_t least_delay() const;

  /// With `change` applied to the frames, the head and the tail.
  template <class Change>
  Signal changed(Change change) const {
    Signal result = *this;
    for (Value* part : {&result.frames, &result.head, &result.tail}) {
      if (*part) *part = change(*part);
    }
    return result;
  }
};

/// At step n, the taps from offline frame n * rate + first. They must have arrived by then. The
/// time axis counts the rows; more than one tap adds a last axis that counts the taps.
Value read(StepState& state, const Signal& signal, int64_t first, const ops::Taps& taps);

/// At that delay, with no tail, and with no head but what is ahead of the first step.
Signal aligned(StepState& state, const Signal& signal, int64_t delay);

/// Which frames of an aligned signal are not before its start, or not past its end, as bools that
/// broadcast to them. Null when all of them always are.
Value has_started(StepState& state, const Signal& signal);
Value has_not_ended(StepState& state, const Signal& signal);
/// Both conditions, either of which may be null.
Value both(Value first, Value second);
/// x with zeros where `condition`, which may be null, is false.
Value zero_unless(Value condition, Value x);

/// Rounded towards minus and plus infinity.
constexpr int64_t floor_ratio(int64_t value, int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}
constexpr int64_t ceil_ratio(int64_t value, int64_t divisor) {
  return -floor_ratio(-value, divisor);
}

}  // namespace runnel::streaming
