// One rule for each primitive that reads a signal. A rule that refuses throws the reason, worded to
// follow the node's name.
#pragma once

#include <functional>
#include <unordered_map>
#include <variant>
#include <vector>

#include "ops/core/view.h"
#include "streaming/signal.h"

namespace runnel::streaming {

/// A value with no time axis that comes from the first frames of a signal, or from its last.
struct Excerpt {
  Value value;
  bool is_of_end = false;
  /// Of the start: it is right from this step on. Of the end: it is right from this step of a flush
  /// on, where 0 means that every ordinary step gives it for the frames so far.
  int64_t step = 0;
};

/// A plain Value depends on no streamed input, and is the same in the step as offline.
using Streamed = std::variant<Value, Signal, Excerpt>;
using Results = std::vector<Streamed>;

/// What the rules share while one graph is converted.
struct Conversion {
  /// What has become of an offline value.
  Streamed of(Value offline) const;
  /// Null unless it has become a signal.
  const Signal* signal_of(Value offline) const;

  StepState state;
  /// Whether the graph was made for a length far past its receptive field. Then a slice that keeps
  /// less than half of the frames is an excerpt, not a crop.
  bool is_long = false;
  std::function<bool(Value)> is_used;
  /// By the id of the offline value.
  std::unordered_map<int, Streamed> streamed;
};

/// For an operand that has no time axis.
constexpr int no_time = -1;

/// A node that treats each frame alone.
struct FrameWork {
  /// Where each operand has time. One of length 1 there is broadcast.
  Axes input_axes;
  Axes output_axes;
  /// Builds the node for operands with that length of time axis. By default, as it is offline.
  std::function<Values(const Values&, int64_t length)> build;
};
Results frame_by_frame(Conversion& conversion, Node& node, FrameWork work);

/// The node's operands at one delay, which is at least `least_delay`. The signal gives their
/// timing.
std::pair<Signal, Values> aligned_operands(Conversion& conversion, const Node& node,
                                           const Axes& axes, int64_t least_delay);

/// The time axis of the node's first operand that is a signal.
int time_axis(const Conversion& conversion, const Node& node);
/// Refuses a signal whose time axis is merged with an outer one.
Signal unmerged(const Signal& signal);

// per_frame.cpp
Results stream_elementwise(Conversion& conversion, Node& node);
Results stream_broadcast(Conversion& conversion, Node& node);
Results stream_product(Conversion& conversion, Node& node);
Results stream_reduce(Conversion& conversion, Node& node);
Results stream_normalise(Conversion& conversion, Node& node);
Results stream_top_k(Conversion& conversion, Node& node);
Results stream_gather(Conversion& conversion, Node& node);
Results stream_scatter(Conversion& conversion, Node& node);
Results stream_function(Conversion& conversion, Node& node);
// layout.cpp
Results stream_transpose(Conversion& conversion, Node& node);
Results stream_reshape(Conversion& conversion, Node& node);
// windows.cpp
Results stream_unfold(Conversion& conversion, Node& node);
/// The windows along time, with their taps on a new last axis.
Signal sliding_windows(StepState& state, const Signal& signal, const ops::Window& window);
// edges.cpp
Results stream_slice(Conversion& conversion, Node& node);
Results stream_concat(Conversion& conversion, Node& node);
// carried.cpp
Results stream_recurrent(Conversion& conversion, Node& node);
Results stream_cumulative_sum(Conversion& conversion, Node& node);

/// Refuses a chunk that does not give a whole number of groups of `stride` frames.
void check_stride(const Signal& signal, int64_t stride);

}  // namespace runnel::streaming
