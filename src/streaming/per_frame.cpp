// Primitives that stream only if they treat each frame alone.
#include <algorithm>

#include "graph/fail.h"
#include "ops/core/index.h"
#include "ops/core/normalise.h"
#include "ops/core/product.h"
#include "ops/core/reduce.h"
#include "ops/core/user_function.h"
#include "streaming/rules.h"

namespace runnel::streaming {
namespace {

/// For a node that works along `axes`, and whose operands and results all have time in one place.
Results unless_along_time(Conversion& conversion, Node& node, const Axes& axes,
                          const char* action) {
  if (std::ranges::contains(axes, time_axis(conversion, node))) {
    fail("{} over all of time, so its output needs the whole signal", action);
  }
  return stream_elementwise(conversion, node);
}

/// Indices that were computed from frames outside the signal could be out of range.
Signal safe_indices(StepState& state, Signal indices) {
  const int64_t head = indices.length_of(indices.head), tail = indices.length_of(indices.tail);
  Signal body = indices;
  body.delay += head;
  body.surplus -= head + tail;
  // Frames that a crop removes from the end are real ones until the flush.
  body.surplus = std::max(body.surplus, -body.delay);
  const Value is_inside = both(has_started(state, body), has_not_ended(state, body));
  indices.frames = zero_unless(is_inside, indices.frames);
  return indices;
}

}  // namespace

Results stream_elementwise(Conversion& conversion, Node& node) {
  const int axis = time_axis(conversion, node);
  return frame_by_frame(conversion, node,
                        {Axes(node.inputs.size(), axis), Axes(node.outputs.size(), axis)});
}

Results stream_function(Conversion& conversion, Node& node) {
  const ops::CallFunction& call = *node.as<ops::CallFunction>();
  if (!call.function->per_frame) {
    fail(
        "calls function \"{}\", which may need the whole signal; if it treats each frame alone, "
        "say so with per_frame",
        call.name);
  }
  const int axis = time_axis(conversion, node);
  FrameWork work{{}, Axes(node.outputs.size(), axis)};
  for (const Value input : node.inputs) {
    const Signal* signal = conversion.signal_of(input);
    work.input_axes.push_back(signal != nullptr ? unmerged(*signal).axis : no_time);
    if (signal != nullptr && signal->axis != axis)
      fail("has time on a different axis in each input");
  }
  work.build = [&](const Values& inputs, int64_t length) {
    Values results = call.apply(inputs);
    for (const Value result : results) {
      if (result.rank() <= axis || result.dim(axis) != length)
        fail("is per_frame, but its output does not have the frames of its input on axis {}", axis);
    }
    return results;
  };
  return frame_by_frame(conversion, node, work);
}

Results stream_broadcast(Conversion& conversion, Node& node) {
  const Signal& x = *conversion.signal_of(node.inputs[0]);
  return {x.changed([&](Value part) {
    return ops::broadcast(part, with_size(node.output().shape(), x.axis, part.dim(x.axis)));
  })};
}

Results stream_product(Conversion& conversion, Node& node) {
  const Axes summed = axis_range(node.output().rank(), node.inputs[0].rank());
  return unless_along_time(conversion, node, summed, "sums");
}

Results stream_reduce(Conversion& conversion, Node& node) {
  return unless_along_time(conversion, node, node.as<ops::Reduce>()->axes, "reduces");
}

Results stream_normalise(Conversion& conversion, Node& node) {
  return unless_along_time(conversion, node, {node.as<ops::Normalise>()->axis}, "normalises");
}

Results stream_top_k(Conversion& conversion, Node& node) {
  return unless_along_time(conversion, node, {node.as<ops::TopK>()->axis}, "ranks");
}

Results stream_gather(Conversion& conversion, Node& node) {
  const int along = node.as<ops::Gather>()->axis;
  const Signal* table = conversion.signal_of(node.inputs[0]);
  const Signal* indices = conversion.signal_of(node.inputs[1]);
  if (table != nullptr && (indices != nullptr || table->axis == along)) {
    fail("picks frames by their position in the whole signal");
  }
  if (table != nullptr) {
    const int shift = table->axis > along ? node.inputs[1].rank() - 1 : 0;
    return frame_by_frame(conversion, node, {{table->axis, no_time}, {table->axis + shift}});
  }
  const int axis = indices->axis;
  conversion.streamed[node.inputs[1].id()] = safe_indices(conversion.state, *indices);
  return frame_by_frame(conversion, node, {{no_time, axis}, {along + axis}});
}

Results stream_scatter(Conversion& conversion, Node& node) {
  const int axis = time_axis(conversion, node);
  if (axis == 0 || conversion.signal_of(node.inputs[1]) != nullptr) {
    fail("places frames by their position in the whole signal");
  }
  return frame_by_frame(conversion, node, {{axis, no_time, axis}, {axis}});
}

}  // namespace runnel::streaming
