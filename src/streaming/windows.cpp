// Windows that slide along time: convolution, pooling and the STFT.
#include <algorithm>

#include "graph/fail.h"
#include "streaming/rules.h"

namespace runnel::streaming {
namespace {

Value swap_last_axes(Value x) { return ops::move_axis(x, x.rank() - 1, x.rank() - 2); }

/// Windows along another axis repeat their input, so the history is kept of what they unfold.
Signal windows_of(Conversion& conversion, Value offline, const ops::Window& window) {
  const Signal& x = *conversion.signal_of(offline);
  const auto* across = offline.made_by<ops::Unfold>();
  if (across == nullptr || across->axis == x.axis) {
    return sliding_windows(conversion.state, x, window);
  }
  return windows_of(conversion, offline.input(), window).changed([&](Value part) {
    return swap_last_axes(across->apply({part})[0]);
  });
}

}  // namespace

Signal sliding_windows(StepState& state, const Signal& signal, const ops::Window& window) {
  const Signal x = unmerged(signal);
  check_stride(x, window.hop);
  const int64_t rate = x.rate() / window.hop;
  Signal y{.axis = x.axis,
           .delay = floor_ratio(x.delay + window.extent() - 1, window.hop),
           .surplus = floor_ratio(x.surplus - window.extent(), window.hop) + 1};
  if (x.head && !x.head.is_constant()) y.delay = std::max(y.delay, x.head_step * rate);

  const int64_t first = -y.delay * window.hop;
  // The frames under one tap of all the step's windows.
  const int64_t rows = (rate - 1) * window.hop + 1;
  if (state.has_rings() && window.size > 1 && window.dilation > rows) {
    const Value taps = read(state, x, first, {rows, window.size, window.dilation});
    y.frames = ops::slice(taps, x.axis, 0, rate, window.hop);
  } else {
    y.frames = ops::unfold(read(state, x, first, {rows + window.extent() - 1}), x.axis, window);
  }
  if (y.delay < 0) y.head = ops::slice(ops::unfold(x.head, x.axis, window), x.axis, 0, -y.delay);
  return y;
}

Results stream_unfold(Conversion& conversion, Node& node) {
  const ops::Unfold& unfold = *node.as<ops::Unfold>();
  if (unfold.axis != time_axis(conversion, node)) return stream_elementwise(conversion, node);
  if (node.output().dim(unfold.axis) == 1) {
    fail("has one window over all of time, so its output needs the whole signal");
  }
  return {windows_of(conversion, node.inputs[0], unfold.window)};
}

}  // namespace runnel::streaming
