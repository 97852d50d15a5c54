// Values as long as the time axis that do not come from a streamed input: zero fills, an average
// pool's divisors, the counts of a running mean.
#pragma once

#include "streaming/signal.h"

namespace runnel::streaming {

/// The one frame that x repeats along `axis`, or null.
Value repeated_frame(Value x, int axis);

/// A constant as a signal that keeps time with `like`. It must count the frames, or repeat within
/// each step apart from its two ends; anything else is refused.
Signal constant_signal(StepState& state, Value x, int axis, const Signal& like);

}  // namespace runnel::streaming
