// Operators that reshape, join and pad, and those that make a tensor from a shape.
#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

Names reshape(Call& call) {
  enum Field { new_shape };
  GraphBuilder& graph = call.graph;
  Name shape;
  if (call.has_input(1) && call.input(1).rank() == 1) {
    shape = call.integer_list(1);
  } else {
    const Shape stated = call.options.integers(new_shape);
    // Old converters write a scalar's shape as [0].
    shape = graph.integers(stated == Shape{0} ? Shape{} : stated);
  }
  // A complex tensor has a last axis for its two parts.
  const bool is_complex = call.input(0).is_complex();
  if (is_complex) shape = graph.concat({shape, graph.integers({2})}, 0);
  return {graph.add("Reshape", {is_complex ? call.value(0) : call.stored(0), shape},
                    {{"allowzero", 1}})};
}

Names squeeze(Call& call) {
  enum Field { listed_axes };
  Shape axes = call.options.integers(listed_axes);
  const bool is_complex = call.input(0).is_complex();
  for (int64_t& axis : axes) axis -= is_complex && axis < 0;
  return {call.graph.add("Squeeze", {is_complex ? call.value(0) : call.stored(0),
                                     axes.empty() ? "" : call.graph.integers(axes)})};
}

template <OnnxName op>
Names with_list(Call& call) {
  return {call.graph.add(op.text, {call.stored(0), call.integer_list(1)})};
}

Names transpose(Call& call) {
  Shape order = call.constant_integers(1);
  for (int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
  return {call.graph.transpose(call.stored(0), order)};
}

Names reverse(Call& call) {
  Name x = call.stored(0);
  for (const int64_t axis : call.constant_integers(1))
    x = call.graph.slice(x, axis, -1, before_start, -1);
  return {x};
}

Names all_inputs(Call& call) {
  Names parts{call.stored_like_output(0)};
  while (parts.size() < call.input_count()) parts.push_back(call.stored_like_output(parts.size()));
  return parts;
}

Names concatenate(Call& call) {
  enum Field { axis, activation };
  if (call.options.flag(activation)) unsupported("a fused activation");
  return {call.graph.concat(all_inputs(call), call.options.integer(axis))};
}

Names pack(Call& call) {
  enum Field { count, axis };
  Names parts = all_inputs(call);
  if (call.options.integer(count) != std::ssize(parts)) {
    fail("it packs {} values, but has {} inputs", call.options.integer(count), parts.size());
  }
  for (Name& part : parts) part = call.graph.unsqueeze(part, call.options.integer(axis));
  return {call.graph.concat(std::move(parts), call.options.integer(axis))};
}

/// TFLite lists both amounts for each axis; ONNX lists those before every axis, then those after.
Name pad_amounts(Call& call) {
  GraphBuilder& graph = call.graph;
  return graph.reshape(graph.transpose(graph.reshape(call.integer_list(1), {-1, 2}), {1, 0}), {-1});
}

Names pad(Call& call) {
  const Name fill = call.has_input(2) ? call.stored_like_output(2) : call.stored_zero();
  return {call.graph.add("Pad", {call.stored_like_output(0), pad_amounts(call), fill})};
}

Names mirror_pad(Call& call) {
  enum Field { repeats_edge };
  GraphBuilder& graph = call.graph;
  Name x = call.stored(0);
  if (!call.options.flag(repeats_edge)) {
    return {graph.add("Pad", {x, pad_amounts(call)}, {{"mode", "reflect"}})};
  }
  const Shape amounts = call.constant_integers(1);
  for (int64_t axis = 0; 2 * axis + 1 < std::ssize(amounts); ++axis) {
    const int64_t before = amounts[2 * axis], after = amounts[2 * axis + 1];
    if (before < 0 || after < 0) fail("it pads axis {} by a negative amount", axis);
    Names parts{x};
    if (before > 0) parts.insert(parts.begin(), graph.slice(x, axis, before - 1, before_start, -1));
    if (after > 0) parts.push_back(graph.slice(x, axis, -1, -1 - after, -1));
    x = graph.concat(std::move(parts), axis);
  }
  return {x};
}

Name shape_of_input(Call& call) { return call.graph.add("Shape", {call.stored(0)}); }

Names shape(Call& call) { return {call.graph.cast(shape_of_input(call), call.output().type())}; }

Names rank(Call& call) {
  return {call.graph.cast(call.graph.add("Size", {shape_of_input(call)}), call.output().type())};
}

Names zeros_like(Call& call) {
  return {
      call.graph.add("Expand", {call.graph.number(0, call.output().type()), shape_of_input(call)})};
}

Names fill(Call& call) {
  return {call.graph.add("Expand", {call.stored(1), call.integer_list(0)})};
}

Names range(Call& call) {
  return {call.graph.add("Range", {call.stored(0), call.stored(1), call.stored(2)})};
}

constexpr Operator layout_table[] = {
    {"BROADCAST_TO", with_list<"Expand">},
    {"CONCATENATION", concatenate, 10},
    {"EXPAND_DIMS", with_list<"Unsqueeze">},
    {"FILL", fill},
    {"MIRROR_PAD", mirror_pad, 77},
    {"PACK", pack, 59},
    {"PAD", pad},
    {"PADV2", pad},
    {"RANGE", range},
    {"RANK", rank},
    {"RESHAPE", reshape, 17},
    {"REVERSE_V2", reverse},
    {"SHAPE", shape},
    {"SQUEEZE", squeeze, 30},
    {"TILE", with_list<"Tile">},
    {"TRANSPOSE", transpose},
    {"ZEROS_LIKE", zeros_like},
};

}  // namespace

Operators layout_operators() { return layout_table; }

}  // namespace runnel::tflite
