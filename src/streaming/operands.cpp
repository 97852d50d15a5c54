// Brings the operands of a node to one timing, so that it can be applied frame by frame.
#include <algorithm>
#include <limits>
#include <numeric>
#include <optional>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/elementwise.h"
#include "streaming/rules.h"
#include "streaming/time_constants.h"

namespace runnel::streaming {
namespace {

/// An operand is a signal, one frame to repeat along `axis`, or the same at every step.
struct FrameOperand {
  std::optional<Signal> signal;
  Value value;
  int axis = no_time;
};

class FrameOperands {
 public:
  FrameOperands(Conversion& conversion, const Node& node, const Axes& axes)
      : state_(conversion.state), operands_(node.inputs.size()) {
    for (size_t i = 0; i < axes.size(); ++i) {
      if (const Signal* signal = conversion.signal_of(node.inputs[i])) add(i, *signal, axes[i]);
    }
    for (size_t i = 0; i < axes.size(); ++i) {
      const Value input = node.inputs[i];
      if (!input || operands_[i].signal) continue;
      if (std::holds_alternative<Excerpt>(conversion.of(input))) {
        fail("combines every frame with a value from one end of the whole signal");
      }
      if (axes[i] == no_time || input.dim(axes[i]) == 1) {
        operands_[i].value = input;
      } else if (const Value frame = repeated_frame(input, axes[i])) {
        operands_[i] = {.value = frame, .axis = axes[i]};
      } else {
        add(i, constant_signal(state_, input, axes[i], timing_), axes[i]);
      }
    }
  }

  const Signal& timing() const { return timing_; }
  /// Whether the signals' heads and tails line up, so that the node can be applied to them too.
  bool are_alike() const { return are_alike_; }

  bool have_constant_edges() const {
    return std::ranges::all_of(operands_, [](const FrameOperand& operand) {
      const auto is_known = [](Value edge) { return !edge || edge.is_constant(); };
      return !operand.signal || (is_known(operand.signal->head) && is_known(operand.signal->tail));
    });
  }

  void align(int64_t least_delay) {
    int64_t delay = least_delay;
    for (const FrameOperand& operand : operands_) {
      if (operand.signal) delay = std::max(delay, operand.signal->least_delay());
    }
    const int64_t surplus = timing_.surplus;
    for (FrameOperand& operand : operands_) {
      if (operand.signal) timing_ = *(operand.signal = aligned(state_, *operand.signal, delay));
    }
    timing_.surplus = surplus;
  }

  /// The operands for one part of the result: its frames, its head or its tail.
  Values values(Value Signal::* part) const {
    const int64_t length = (timing_.*part).dim(timing_.axis);
    Values values;
    for (const auto& [signal, value, axis] : operands_) {
      if (signal) {
        values.push_back((*signal).*part);
      } else {
        values.push_back(axis == no_time
                             ? value
                             : ops::broadcast(value, with_size(value.shape(), axis, length)));
      }
    }
    return values;
  }

 private:
  void add(size_t index, const Signal& signal, int axis) {
    if (signal.axis != axis) {
      fail("relates each frame to every other, as attention does, so it needs the whole signal");
    }
    operands_[index].signal = signal;
    if (!timing_.frames) timing_ = signal;
    if (signal.rate() != timing_.rate() || signal.stacked != timing_.stacked) {
      fail("combines signals that move at different rates: {} and {} frames a step", timing_.rate(),
           signal.rate());
    }
    const auto outline = [](const Signal& each) {
      return std::tuple(each.delay, each.surplus, each.length_of(each.head),
                        each.length_of(each.tail));
    };
    are_alike_ = are_alike_ && outline(signal) == outline(timing_);
    timing_.delay = std::max(timing_.delay, signal.delay);
    timing_.surplus = std::min(timing_.surplus, signal.surplus);
    timing_.head_step = std::max(timing_.head_step, signal.head_step);
  }

  StepState& state_;
  std::vector<FrameOperand> operands_;
  Signal timing_;
  bool are_alike_ = true;
};

/// Cheap enough to repeat at every step on a head that is not constant.
bool is_light(const Node& node) {
  return ops::as_view(node) != nullptr || node.as<ops::Concat>() != nullptr ||
         node.as<ops::Map>() != nullptr || node.as<ops::Cast>() != nullptr;
}

}  // namespace

Results frame_by_frame(Conversion& conversion, Node& node, FrameWork work) {
  if (!work.build)
    work.build = [&](const Values& inputs, int64_t) { return node.op->apply(inputs); };
  FrameOperands operands(conversion, node, work.input_axes);
  // Padding that waits until a window reads it costs no delay.
  if (!operands.are_alike() || !(is_light(node) || operands.have_constant_edges())) {
    operands.align(std::numeric_limits<int64_t>::min());
  }
  const Signal& timing = operands.timing();
  std::vector<Signal> signals(work.output_axes.size(), timing);
  for (Value Signal::* part : {&Signal::frames, &Signal::head, &Signal::tail}) {
    if (!(timing.*part)) continue;
    const Values results = work.build(operands.values(part), (timing.*part).dim(timing.axis));
    for (size_t i = 0; i < signals.size(); ++i) {
      signals[i].*part = results[i];
      signals[i].axis = work.output_axes[i];
    }
  }
  return {signals.begin(), signals.end()};
}

std::pair<Signal, Values> aligned_operands(Conversion& conversion, const Node& node,
                                           const Axes& axes, int64_t least_delay) {
  FrameOperands operands(conversion, node, axes);
  operands.align(least_delay);
  return {operands.timing(), operands.values(&Signal::frames)};
}

Streamed Conversion::of(Value offline) const {
  const auto found = offline ? streamed.find(offline.id()) : streamed.end();
  return found == streamed.end() ? offline : found->second;
}

const Signal* Conversion::signal_of(Value offline) const {
  const auto found = offline ? streamed.find(offline.id()) : streamed.end();
  return found == streamed.end() ? nullptr : std::get_if<Signal>(&found->second);
}

int time_axis(const Conversion& conversion, const Node& node) {
  for (const Value input : node.inputs) {
    if (const Signal* signal = conversion.signal_of(input)) return signal->axis;
  }
  return no_time;
}

Signal unmerged(const Signal& signal) {
  if (signal.stacked > 1) {
    fail("works along an axis that a reshape has made of time and another axis");
  }
  return signal;
}

void check_stride(const Signal& signal, int64_t stride) {
  if (signal.rate() % stride == 0) return;
  fail("takes frames {} at a time, but a step brings it {}; multiply the chunk by {}", stride,
       signal.rate(), stride / std::gcd(stride, signal.rate()));
}

}  // namespace runnel::streaming
