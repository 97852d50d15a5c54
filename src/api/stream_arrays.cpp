// The calls that take many steps at once: a whole array, and a flush.
#include "api/stream_arrays.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "api/stream_impl.h"
#include "compiler/configured_model.h"
#include "graph/fail.h"
#include "graph/status.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"
#include "streaming/state_names.h"

namespace runnel {
namespace {

/// How the buffers of successive steps lie in one array: as runs of bytes, one for each index of
/// the axes before time.
struct Interleaving {
  Interleaving(const Shape& array, int axis, size_t array_bytes, size_t step_bytes)
      : runs(element_count(std::span(array).first(axis))),
        array_run(runs == 0 ? 0 : array_bytes / runs),
        step_run(runs == 0 ? 0 : step_bytes / runs) {}

  /// Calls copy(offset in the array, offset in the step's buffer, bytes). The last step may be cut.
  template <class Copy>
  void for_each_run(int64_t step, Copy copy) const {
    const size_t start = step * step_run;
    for (size_t run = 0; run < runs && start < array_run; ++run) {
      copy(run * array_run + start, run * step_run, std::min(step_run, array_run - start));
    }
  }

  size_t runs, array_run, step_run;
};

/// An array that the steps fill.
struct Collected {
  size_t output;
  Tensor array;
  Interleaving layout;
};

Collected collected(const Stream& stream, size_t output, Shape shape, int axis) {
  Tensor array = Tensor::uninitialised(stream.outputs()[output].type, std::move(shape));
  const Interleaving layout(array.shape(), axis, array.bytes().size(),
                            stream.output_bytes(output).size());
  return {output, std::move(array), layout};
}

/// Calls `prepare(step)` before each step. Outputs that are not collected give their last value.
template <class Prepare>
Tensors take_steps(Stream& stream, int64_t steps, std::vector<Collected> arrays, Prepare prepare) {
  for (int64_t step = 0; step < steps; ++step) {
    prepare(step);
    if (const Status status = stream.step(); status != Status::ok) {
      fail_step(status, fmt::format("step {}", step));
    }
    for (Collected& each : arrays) {
      const std::byte* from = stream.output_bytes(each.output).data();
      each.layout.for_each_run(step, [&](size_t in_array, size_t in_step, size_t bytes) {
        std::memcpy(each.array.bytes().data() + in_array, from + in_step, bytes);
      });
    }
  }
  Tensors outputs = outputs_of(stream);
  for (Collected& each : arrays)
    outputs[stream.outputs()[each.output].name] = std::move(each.array);
  return outputs;
}

/// An array that the steps read.
struct Feed {
  size_t input;
  const Tensor* array;
  Interleaving layout;
  int64_t steps;
};

/// Empty for an array that is the same at every step.
std::optional<Feed> feed_of(Stream& stream, const std::map<std::string, int>& time_axes,
                            size_t index, const Tensor& array) {
  TensorInfo expected = stream.inputs()[index];
  int axis = 0;
  if (time_axes.contains(expected.name)) {
    axis = time_axes.at(expected.name);
  } else if (time_axes.empty() && array.shape().size() > expected.shape.size()) {
    expected.shape.insert(expected.shape.begin(), 1);
  } else {
    check_input(expected, array.view());
    return {};
  }
  const int64_t chunk = std::exchange(expected.shape[axis], -1);
  check_input(expected, array.view());
  const int64_t length = array.shape()[axis];
  if (length == 0 || length % chunk != 0) {
    fail("input \"{}\" has {} frames, but a stream takes whole chunks of {}", expected.name, length,
         chunk);
  }
  return Feed{index,
              &array,
              {array.shape(), axis, array.bytes().size(), stream.input_bytes(index).size()},
              length / chunk};
}

/// They all last equally long. Sets the inputs that are the same at every step.
std::vector<Feed> feeds_of(Stream& stream, const std::map<std::string, int>& time_axes,
                           const Tensors& arrays) {
  const std::vector<TensorInfo>& inputs = stream.inputs();
  const std::vector<const Tensor*> ordered = in_order(inputs, arrays);
  std::vector<Feed> feeds;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::optional<Feed> feed = feed_of(stream, time_axes, i, *ordered[i]);
    feed ? feeds.push_back(*feed) : stream.set_input(i, ordered[i]->view());
  }
  for (const Feed& feed : feeds) {
    if (feed.steps == feeds.front().steps) continue;
    fail("input \"{}\" lasts {} steps, but input \"{}\" lasts {}", inputs[feed.input].name,
         feed.steps, inputs[feeds.front().input].name, feeds.front().steps);
  }
  return feeds;
}

void feed_step(Stream& stream, const std::vector<Feed>& feeds, int64_t step) {
  for (const Feed& feed : feeds) {
    std::byte* to = stream.input_bytes(feed.input).data();
    feed.layout.for_each_run(step, [&](size_t in_array, size_t in_step, size_t bytes) {
      std::memcpy(to + in_step, feed.array->bytes().data() + in_array, bytes);
    });
  }
}

/// For a flush that follows a restore: saved state holds no input or output.
void check_saved_state_suffices(const Stream& stream, const std::map<std::string, int>& time_axes,
                                const streaming::StreamTiming& timing) {
  const bool takes_steps = timing.flush_steps > 0;
  for (const TensorInfo& port : takes_steps ? stream.inputs() : stream.outputs()) {
    const bool has_time = takes_steps ? time_axes.contains(port.name)
                                      : !time_axes.empty() && timing.outputs.at(port.name).axis;
    if (has_time) continue;
    fail(
        "a flush needs the latest value of \"{}\", which saved state lacks; take a step after "
        "restoring",
        port.name);
  }
}

}  // namespace

std::vector<const Tensor*> in_order(const std::vector<TensorInfo>& inputs, const Tensors& given) {
  for (const auto& [name, tensor] : given) find_named(inputs, name, "input");
  std::vector<const Tensor*> ordered;
  for (const TensorInfo& input : inputs) {
    const auto found = given.find(input.name);
    if (found == given.end()) fail("input \"{}\" is missing", input.name);
    ordered.push_back(&found->second);
  }
  return ordered;
}

Tensors outputs_of(const Stream& stream) {
  Tensors tensors;
  for (size_t i = 0; i < stream.outputs().size(); ++i) {
    const TensorInfo& output = stream.outputs()[i];
    tensors[output.name] = Tensor({output.type, output.shape, stream.output_bytes(i).data()});
  }
  return tensors;
}

Tensors inputs_of(Stream& stream) {
  Tensors tensors;
  for (size_t i = 0; i < stream.inputs().size(); ++i) {
    const TensorInfo& input = stream.inputs()[i];
    tensors[input.name] = Tensor({input.type, input.shape, stream.input_bytes(i).data()});
  }
  return tensors;
}

std::vector<Tensors> split_into_steps(const Model& model, const Tensors& arrays) {
  Stream stream = model.stream();
  const std::vector<Feed> feeds =
      feeds_of(stream, model.configured().options().stream_axis, arrays);
  std::vector<Tensors> steps;
  for (int64_t step = 0; !feeds.empty() && step < feeds.front().steps; ++step) {
    feed_step(stream, feeds, step);
    steps.push_back(inputs_of(stream));
  }
  return steps;
}

Tensors run_to_end(Stream& stream, const Tensors& arrays) {
  Tensors outputs = stream.run(arrays);
  for (const auto& [name, owed] : stream.flush()) {
    const Timing& timing = stream.timing().at(name);
    if (!timing.axis) continue;
    Graph graph;
    const Value all =
        ops::concat({graph.add_constant(outputs[name]), graph.add_constant(owed)}, *timing.axis);
    const int64_t length = all.dim(*timing.axis) - timing.delay;
    if (length < 1) fail("the input is too short to give output \"{}\" a frame", name);
    outputs[name] = ops::evaluate(ops::slice(all, *timing.axis, timing.delay, length));
  }
  return outputs;
}

Tensors Stream::run(const Tensors& arrays, std::optional<std::span<const std::byte>> initial_state,
                    std::vector<std::byte>* final_state) {
  const std::vector<Feed> feeds = feeds_of(*this, impl_->time_axes, arrays);
  if (feeds.empty()) fail("no input has an extra first axis that counts the steps");
  const int64_t steps = feeds.front().steps;

  std::vector<Collected> results;
  for (size_t i = 0; i < outputs().size(); ++i) {
    Shape shape = outputs()[i].shape;
    if (impl_->time_axes.empty()) {
      shape.insert(shape.begin(), steps);
      results.push_back(collected(*this, i, shape, 0));
    } else if (const std::optional<int> axis = timing().at(outputs()[i].name).axis) {
      results.push_back(collected(*this, i, with_size(shape, *axis, steps * shape[*axis]), *axis));
    }
  }
  if (initial_state) restore(*initial_state);
  Tensors joined = take_steps(*this, steps, std::move(results),
                              [&](int64_t step) { feed_step(*this, feeds, step); });
  if (final_state != nullptr) *final_state = save();
  return joined;
}

Tensors Stream::flush() {
  using Event = Impl::Event;
  if (impl_->latest == Event::restore)
    check_saved_state_suffices(*this, impl_->time_axes, impl_->timing);
  // With no signal, nothing of the previous one may show.
  if (impl_->latest == Event::reset) {
    for (const Port& port : impl_->execution.plan().outputs)
      std::ranges::fill(impl_->execution.bytes(port), std::byte{0});
  }
  std::vector<Collected> results;
  for (size_t i = 0; i < outputs().size() && !timing().empty(); ++i) {
    const Timing& output = timing().at(outputs()[i].name);
    if (!output.axis) continue;
    const Shape shape = with_size(outputs()[i].shape, *output.axis, output.owed);
    results.push_back(collected(*this, i, shape, *output.axis));
  }
  const std::vector<Port>& state = impl_->execution.plan().state;
  const auto counter = std::ranges::find(state, streaming::flush_counter,
                                         [](const Port& port) -> auto& { return port.info.name; });
  Tensors owed =
      take_steps(*this, impl_->timing.flush_steps, std::move(results), [&](int64_t step) {
        const int64_t number = step + 1;
        if (counter != state.end()) {
          std::memcpy(impl_->execution.bytes(*counter).data(), &number, sizeof number);
        }
      });
  reset();
  return owed;
}

const std::map<std::string, Timing>& Stream::timing() const noexcept {
  return impl_->timing.outputs;
}

}  // namespace runnel
