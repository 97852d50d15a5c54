// Sequences exist only while compiling, so these operators cost nothing at run time.
#include <algorithm>

#include "graph/limits.h"
#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

Values items_of(const Call& call) {
  const auto items = call.sequence(0).items();
  return {items.begin(), items.end()};
}

int64_t length_of(const Call& call) { return std::ssize(call.sequence(0).items()); }

/// Input `index` as a position of at most `last`, which is also the default.
int64_t position_of(const Call& call, size_t index, int64_t last) {
  const int64_t given = call.has_input(index) ? call.constant_integer(index) : last;
  const int64_t position = given < 0 ? given + length_of(call) : given;
  if (position < 0 || position > last) {
    fail("position {} is out of range for a sequence of {}", given, length_of(call));
  }
  return position;
}

Operands empty(const Call&) { return {Sequence({})}; }

Operands construct(const Call& call) { return {Sequence(call.inputs())}; }

Operands length(const Call& call) { return {integer_table(call.graph(), {}, {length_of(call)})}; }

Operands item_at(const Call& call) {
  // Choosing at run time works when the items have one shape.
  if (const Value position = call.scalar_input(1); !position.is_constant()) {
    const Values items = items_of(call);
    const auto is_alike = [&](Value item) { return item.shape() == items[0].shape(); };
    if (!items.empty() && std::ranges::all_of(items, is_alike)) {
      return {gather(stack(items, 0), position, 0)};
    }
  }
  return {call.sequence(0).items()[position_of(call, 1, length_of(call) - 1)]};
}

Operands insert(const Call& call) {
  const int64_t position = position_of(call, 2, length_of(call));
  if (position == length_of(call)) return {call.sequence(0).appended(call.input(1))};
  Values items = items_of(call);
  items.insert(items.begin() + position, call.input(1));
  return {Sequence(std::move(items))};
}

Operands erase(const Call& call) {
  Values items = items_of(call);
  items.erase(items.begin() + position_of(call, 1, length_of(call) - 1));
  return {Sequence(std::move(items))};
}

Operands split_to_sequence(const Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  if (call.has_input(1) && call.input(1).rank() > 0) {
    return {Sequence(split_into(x, axis, call.constant_integers(1)))};
  }
  const int64_t chunk = call.has_input(1) ? call.constant_integer(1) : 1;
  if (chunk < 1) fail("cannot split into parts of length {}", chunk);
  if (x.dim(axis) / chunk > limits::expanded_nodes) {
    fail("the sequence would be longer than the limit of {}", limits::expanded_nodes);
  }
  std::vector<int64_t> lengths(x.dim(axis) / chunk, chunk);
  if (x.dim(axis) % chunk != 0) lengths.push_back(x.dim(axis) % chunk);
  Values items = split_into(x, axis, lengths);
  if (!call.has_input(1) && !call.flag("keepdims", true)) {
    for (Value& item : items) item = squeeze(item, axis);
  }
  return {Sequence(std::move(items))};
}

Operands concat_from_sequence(const Call& call) {
  const Values items = items_of(call);
  if (items.empty()) fail("the sequence is empty, so the result has no shape");
  const bool is_stacked = call.flag("new_axis");
  const int axis = resolve_axis(call.attribute<int64_t>("axis"), items[0].rank() + is_stacked);
  return {is_stacked ? stack(items, axis) : concat(items, axis)};
}

constexpr Operator sequence_table[] = {
    {"ConcatFromSequence", concat_from_sequence, 1, "axis new_axis"},
    {"SequenceAt", item_at, 2},
    {"SequenceConstruct", construct, Operator::any_number},
    {"SequenceEmpty", empty, 0, "dtype=TYPE"},
    {"SequenceErase", erase, 2},
    {"SequenceInsert", insert, 3, "", "", 1},
    {"SequenceLength", length, 1},
    {"SplitToSequence", split_to_sequence, 2, "axis keepdims"},
};

}  // namespace

Family sequence_family() { return {"Sequences", sequence_table}; }

}  // namespace runnel::onnx
