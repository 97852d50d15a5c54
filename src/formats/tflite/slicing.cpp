// Operators that take or replace parts of a tensor.
#include <numeric>

#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

Names slice(Call& call) {
  enum Input { data, begin, size };
  GraphBuilder& graph = call.graph;
  const Name starts = call.integer_list(begin), sizes = call.integer_list(size);
  // A size of -1 takes the rest of the axis.
  const Name takes_rest = graph.add("Less", {sizes, graph.integers({0})});
  const Name lengths = graph.add("Where", {takes_rest, graph.integers({past_end}), sizes});
  return {graph.add("Slice", {call.stored(data), starts, graph.add("Add", {starts, lengths})})};
}

/// One entry of a list for a Slice: element `position` of an input, unless `fixed` replaces it.
struct Bound {
  int64_t position;
  std::optional<int64_t> fixed;
};

Name bounds(Call& call, size_t input, const std::vector<Bound>& entries) {
  GraphBuilder& graph = call.graph;
  if (const std::optional<Shape> known = call.known_integers(input)) {
    Shape values;
    for (const auto& [position, fixed] : entries)
      values.push_back(fixed.value_or((*known)[position]));
    return graph.integers(values);
  }
  const Name list = call.integer_list(input);
  Names parts;
  for (const auto& [position, fixed] : entries) {
    parts.push_back(fixed ? graph.integers({*fixed})
                          : graph.slice(list, 0, position, position + 1));
  }
  return graph.concat(std::move(parts), 0);
}

/// NumPy's indexing. Entry k is about axis k, or counts from the last axis after an ellipsis.
Names strided_slice(Call& call) {
  enum Input { data, begin, end, strides };
  enum Field { from_start, to_end, is_ellipsis, is_new_axis, drops_axis, end_is_offset };
  if (call.options.flag(end_is_offset)) unsupported("offset=true");
  GraphBuilder& graph = call.graph;
  const Shape steps = call.constant_integers(strides);
  const int64_t count = std::ssize(steps);
  if (count > 2 * max_rank) fail("it has {} strides, which is too many", count);
  for (const Input list : {begin, end}) {
    if (call.input(list).shape != Shape{count}) {
      fail("input \"{}\" needs one element for each of {} strides", call.input(list).name, count);
    }
  }

  Shape new_axes, sliced_axes, sliced_steps;
  std::vector<Bound> starts, ends;
  // Outermost last, so that dropping one leaves the numbers of those still to come as they were.
  std::vector<std::pair<int64_t, int64_t>> dropped;
  bool follows_ellipsis = false;
  for (int64_t entry = 0; entry < count; ++entry) {
    const auto is_set = [&](Field mask) { return (call.options.integer(mask) >> entry & 1) != 0; };
    const int64_t axis = follows_ellipsis ? entry - count : entry;
    const bool is_forward = steps[entry] > 0;
    if (is_set(is_ellipsis)) {
      if (follows_ellipsis) fail("it has more than one ellipsis");
      follows_ellipsis = true;
    } else if (is_set(is_new_axis)) {
      new_axes.push_back(axis);
    } else if (is_set(drops_axis)) {
      const int64_t position = is_set(from_start) ? omitted : entry;
      dropped.insert(follows_ellipsis ? dropped.end() : dropped.begin(), {axis, position});
    } else {
      sliced_axes.push_back(axis);
      sliced_steps.push_back(steps[entry]);
      starts.push_back({entry});
      ends.push_back({entry});
      if (is_set(from_start)) starts.back().fixed = is_forward ? 0 : -1;
      if (is_set(to_end)) ends.back().fixed = is_forward ? past_end : before_start;
    }
  }

  Name x = call.stored(data);
  if (!new_axes.empty()) x = graph.add("Unsqueeze", {x, graph.integers(new_axes)});
  if (!sliced_axes.empty()) {
    x = graph.add("Slice", {x, bounds(call, begin, starts), bounds(call, end, ends),
                            graph.integers(sliced_axes), graph.integers(sliced_steps)});
  }
  for (const auto& [axis, position] : dropped) {
    if (position == omitted) {
      x = graph.take(x, axis, 0);
    } else {
      x = graph.add("Gather", {x, graph.take(call.stored(begin), 0, position)}, {{"axis", axis}});
    }
  }
  return {x};
}

Names equal_parts(Call& call, const Name& x, int64_t axis) {
  call.output();
  GraphBuilder& graph = call.graph;
  const auto count = static_cast<int64_t>(call.output_count());
  return graph.add_with_outputs(count, "Split", {x}, {{"axis", axis}, {"num_outputs", count}});
}

Names split(Call& call) { return equal_parts(call, call.stored(1), call.constant_integer(0)); }

Names unpack(Call& call) {
  enum Field { axis = 1 };
  Names parts = equal_parts(call, call.stored(0), call.options.integer(axis));
  for (Name& part : parts) part = call.graph.squeeze(part, call.options.integer(axis));
  return parts;
}

Names split_by_sizes(Call& call) {
  enum Input { data, size_list, split_axis };
  GraphBuilder& graph = call.graph;
  const Name x = call.stored(data);
  const int64_t axis = call.constant_integer(split_axis);
  const Shape sizes = call.constant_integers(size_list);
  Name lengths = graph.integers(sizes);
  // A size of -1 takes what the others leave.
  if (std::ranges::count(sizes, -1) == 1) {
    const int64_t others = std::accumulate(sizes.begin(), sizes.end(), int64_t{1});
    const Name length = graph.take(graph.add("Shape", {x}), 0, axis);
    lengths = graph.add("Where", {graph.add("Less", {lengths, graph.integers({0})}),
                                  graph.add("Sub", {length, graph.integers({others})}), lengths});
  }
  call.output();
  return graph.add_with_outputs(call.output_count(), "Split", {x, lengths}, {{"axis", axis}});
}

Names gather(Call& call) {
  enum Field { axis, batch_axes };
  if (call.options.integer(batch_axes) != 0) unsupported("batch_dims");
  return {call.graph.add("Gather", {call.stored(0), call.stored(1)},
                         {{"axis", call.options.integer(axis)}})};
}

Names gather_tuples(Call& call) {
  return {call.graph.add("GatherND",
                         {call.stored(0), call.graph.cast(call.stored(1), DataType::int64)})};
}

Names look_up_embeddings(Call& call) {
  const Name table = is_floating(call.output().type()) ? call.real(1) : call.stored(1);
  return {call.graph.add("Gather", {table, call.stored(0)})};
}

Names one_hot(Call& call) {
  enum Input { indices, depth, on_value, off_value };
  enum Field { axis };
  GraphBuilder& graph = call.graph;
  const Name given = graph.cast(call.stored(indices), DataType::int64);
  const Name count = graph.cast(call.stored(depth), DataType::int64);
  // A negative index matches nothing, where ONNX would count from the end.
  const Name is_negative = graph.add("Less", {given, graph.number(0, DataType::int64)});
  const Name values = graph.concat(
      {graph.reshape(call.stored(off_value), {1}), graph.reshape(call.stored(on_value), {1})}, 0);
  return {graph.add("OneHot", {graph.add("Where", {is_negative, count, given}), count, values},
                    {{"axis", call.options.integer(axis)}})};
}

/// x with `update` written over it, along the axes from `axis` on.
Name spliced(GraphBuilder& graph, const Name& x, const Name& update, const Name& starts,
             int64_t axis, int64_t rank) {
  if (axis == rank) return update;
  const auto item = [&](const Name& list) { return graph.slice(list, 0, axis, axis + 1); };
  const Name zero = graph.integers({0}), length = item(graph.add("Shape", {update}));
  const Name room = graph.add("Sub", {item(graph.add("Shape", {x})), length});
  const Name start = graph.add("Max", {graph.add("Min", {item(starts), room}), zero});
  const Name end = graph.add("Add", {start, length});
  const auto part = [&](const Name& from, const Name& to) {
    return graph.add("Slice", {x, from, to, graph.integers({axis})});
  };
  return graph.concat(
      {part(zero, start), spliced(graph, part(start, end), update, starts, axis + 1, rank),
       part(end, graph.integers({past_end}))},
      axis);
}

/// How newer converters write one step into the output of a loop.
Names update_slice(Call& call) {
  enum Input { data, update, start_list };
  const int64_t rank = std::ssize(call.input(data).checked_shape());
  call.input_of_rank(update, call.input(data).rank());
  return {spliced(call.graph, call.stored(data), call.stored(update), call.integer_list(start_list),
                  0, rank)};
}

constexpr Operator slicing_table[] = {
    {"DYNAMIC_UPDATE_SLICE", update_slice},
    {"EMBEDDING_LOOKUP", look_up_embeddings},
    {"GATHER", gather, 23},
    {"GATHER_ND", gather_tuples},
    {"ONE_HOT", one_hot, 61},
    {"SLICE", slice},
    {"SPLIT", split},
    {"SPLIT_V", split_by_sizes},
    {"STRIDED_SLICE", strided_slice, 32},
    {"UNPACK", unpack, 64},
};

}  // namespace

Operators slicing_operators() { return slicing_table; }

}  // namespace runnel::tflite
