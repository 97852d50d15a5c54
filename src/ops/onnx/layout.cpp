// Operators that arrange elements in a pattern known at compile time.
#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

Operands identity(const Call& call) { return {call.operand(0)}; }

Operands reshape_to(const Call& call) {
  const Value x = call.input(0);
  const Shape target = call.constant_integers(1);
  const auto mismatch = [&] {
    fail("cannot reshape {} to [{}]", to_string(x.shape()), fmt::join(target, ", "));
  };
  Shape shape = target;
  std::optional<size_t> inferred;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && !call.flag("allowzero")) {
      if (axis >= x.shape().size()) mismatch();
      shape[axis] = x.shape()[axis];
    } else if (shape[axis] < 0) {
      if (shape[axis] != -1 || inferred) mismatch();
      inferred = axis;
      shape[axis] = 1;
    }
  }
  if (inferred) {
    const int64_t others = element_count(shape);
    if (others == 0) mismatch();
    shape[*inferred] = x.size() / others;
  }
  if (element_count(shape) != x.size()) mismatch();
  return {reshape(x, std::move(shape))};
}

Operands flatten(const Call& call) {
  const Value x = call.input(0);
  const int axis = call.integer("axis", 1) == x.rank() ? x.rank() : call.axis(x.rank(), 1);
  return {reshape(x, {size_between(x, 0, axis), size_between(x, axis, x.rank())})};
}

Operands squeeze_axes(const Call& call) {
  const Value x = call.input(0);
  const Axes axes = resolve_axes(call.integers_or_input("axes", 1).value_or(Shape{}), x.rank());
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool is_dropped = axes.empty() ? x.dim(axis) == 1 : std::ranges::contains(axes, axis);
    if (!is_dropped) shape.push_back(x.dim(axis));
    if (is_dropped && x.dim(axis) != 1) {
      fail("cannot squeeze axis {} of shape {}", axis, to_string(x.shape()));
    }
  }
  return {reshape(x, std::move(shape))};
}

std::vector<int64_t> required_list(const Call& call, std::string_view name, size_t index) {
  auto list = call.integers_or_input(name, index);
  if (!list) fail("\"{}\" is required but missing", name);
  return std::move(*list);
}

Operands unsqueeze_axes(const Call& call) {
  const Value x = call.input(0);
  const std::vector<int64_t> given = required_list(call, "axes", 1);
  if (given.size() > max_rank) unsupported("a tensor may have at most {} axes", max_rank);
  Axes axes = resolve_axes(given, x.rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  Shape shape = x.shape();
  for (int axis : axes) shape.insert(shape.begin() + axis, 1);
  return {reshape(x, std::move(shape))};
}

Operands transpose_axes(const Call& call) {
  const Value x = call.input(0);
  Axes order = axis_range(0, x.rank());
  std::ranges::reverse(order);
  return {transpose(x, call.has("perm") ? resolve_axes(call.integers("perm"), x.rank()) : order)};
}

Operands expand_to(const Call& call) {
  const Value x = call.input(0);
  const Shape target = call.constant_integers(1);
  element_count(target);
  return {broadcast(x, broadcast_shapes(x.shape(), target))};
}

Operands tile(const Call& call) {
  Value x = call.input(0);
  vector_input(call, 1, x.rank(), "axes");
  const std::vector<int64_t> repeats = call.constant_integers(1);
  element_count(repeats);
  for (int axis = 0; axis < x.rank(); ++axis) x = repeat_axis(x, axis, repeats[axis]);
  return {x};
}

Operands concatenate(const Call& call) {
  Values parts = call.inputs();
  // Exporters start an accumulation from an empty tensor, whatever its other axes.
  const auto has_elements = [](Value part) { return part.size() > 0; };
  const auto typical = std::ranges::find_if(parts, has_elements);
  const int rank = (typical == parts.end() ? parts[0] : *typical).rank();
  const int axis = resolve_axis(call.attribute<int64_t>("axis"), rank);
  if (typical != parts.end()) std::erase_if(parts, std::not_fn(has_elements));
  return {concat(std::move(parts), axis)};
}

Operands split(const Call& call) {
  const Value x = call.input(0);
  const int axis = call.axis(x.rank(), 0);
  const auto count = static_cast<int64_t>(call.output_count());
  std::vector<int64_t> lengths = call.integers_or_input("split", 1).value_or(Shape{});
  if (lengths.empty()) {
    if (!call.has("num_outputs") && x.dim(axis) % count != 0) {
      fail("axis {} of shape {} does not split into {} equal parts", axis, to_string(x.shape()),
           count);
    }
    const int64_t longest = divide_up(x.dim(axis), count);
    for (int64_t part = 0; part < count; ++part) {
      lengths.push_back(std::clamp<int64_t>(x.dim(axis) - part * longest, 0, longest));
    }
  }
  for (int64_t parts : {call.integer("num_outputs", count), int64_t{std::ssize(lengths)}}) {
    if (parts != count) fail("it has {} outputs, but makes {} parts", count, parts);
  }
  const Values pieces = split_into(x, axis, lengths);
  return {pieces.begin(), pieces.end()};
}

/// Bounds count from the end when negative, and are clamped to the axis.
Value slice_between(Value x, int axis, int64_t start, int64_t end, int64_t step) {
  if (step == 0) fail("the step along axis {} is 0", axis);
  const int64_t length = x.dim(axis);
  if (length == 0) return x;
  if (start < 0) start += length;
  if (end < 0) end += length;
  step = std::clamp(step, -length, length);
  const int64_t backwards = step < 0;
  start = std::clamp<int64_t>(start, 0, length - backwards);
  end = std::clamp(end, -backwards, length - backwards);
  const int64_t distance = backwards ? start - end : end - start;
  if (distance <= 0) return slice(x, axis, 0, 0);
  return slice(x, axis, start, divide_up(distance, std::abs(step)), step);
}

Operands slice_axes(const Call& call) {
  Value x = call.input(0);
  const std::vector<int64_t> starts = required_list(call, "starts", 1);
  const std::vector<int64_t> ends = required_list(call, "ends", 2);
  const auto given_axes = call.integers_or_input("axes", 3);
  const Axes axes = given_axes ? resolve_axes(*given_axes, x.rank())
                               : axis_range(0, std::min<int64_t>(x.rank(), std::ssize(starts)));
  const Shape steps = call.has_input(4) ? call.constant_integers(4) : Shape(starts.size(), 1);
  if (starts.size() != axes.size() || ends.size() != axes.size() || steps.size() != axes.size()) {
    fail("it has {} starts, {} ends and {} steps for {} axes", starts.size(), ends.size(),
         steps.size(), axes.size());
  }
  for (size_t index = 0; index < axes.size(); ++index) {
    x = slice_between(x, axes[index], starts[index], ends[index], steps[index]);
  }
  return {x};
}

/// `count` elements of the endless repetition of an axis, from position `start`.
Value cyclic_slice(Value cycle, int axis, int64_t start, int64_t count) {
  const int64_t period = cycle.dim(axis);
  start = (start % period + period) % period;
  return slice(repeat_axis(cycle, axis, divide_up(start + count, period)), axis, start, count);
}

/// The elements that continue x for `count` places before its start or after its end.
Value margin(Value x, int axis, int64_t count, bool is_before, std::string_view mode) {
  const int64_t length = x.dim(axis);
  if (mode == "edge" || length == 1) {
    return repeat_axis(slice(x, axis, is_before ? 0 : length - 1, 1), axis, count);
  }
  if (mode == "reflect") {
    if (count < length) return slice(x, axis, is_before ? count : length - 2, count, -1);
    x = concat({x, slice(x, axis, length - 2, length - 2, -1)}, axis);
  }
  return cyclic_slice(x, axis, is_before ? -count : length, count);
}

Value pad_from_elements(Value x, int axis, int64_t before, int64_t after, std::string_view mode) {
  x = pad(x, axis, std::min<int64_t>(before, 0), std::min<int64_t>(after, 0));
  if (before <= 0 && after <= 0) return x;
  if (x.dim(axis) == 0) fail("cannot pad empty axis {} in mode {}", axis, mode);
  Values parts{x};
  if (before > 0) parts.insert(parts.begin(), margin(x, axis, before, true, mode));
  if (after > 0) parts.push_back(margin(x, axis, after, false, mode));
  return concat(std::move(parts), axis);
}

Operands pad_axes(const Call& call) {
  Value x = call.input(0);
  const std::vector<int64_t> amounts = required_list(call, "pads", 1);
  const Axes axes = call.has_input(3) ? resolve_axes(call.constant_integers(3), x.rank())
                                      : axis_range(0, x.rank());
  if (amounts.size() != 2 * axes.size()) {
    fail("it has {} pads, but needs two for each of {} axes", amounts.size(), axes.size());
  }
  for (int64_t amount : amounts) {
    if (amount < -INT32_MAX || amount > INT32_MAX) fail("a pad of {} is too large", amount);
  }
  const std::string mode = call.text("mode", "constant");
  const bool has_fill = call.has_input(2) && call.input(2).size() > 0;
  const Value fill = has_fill ? call.scalar_input(2) : scalar_like(x, call.real("value", 0));
  for (size_t index = 0; index < axes.size(); ++index) {
    const int64_t before = amounts[index], after = amounts[index + axes.size()];
    if (before == 0 && after == 0) continue;
    x = mode == "constant" ? pad(x, axes[index], before, after, fill)
                           : pad_from_elements(x, axes[index], before, after, mode);
  }
  return {x};
}

int64_t block_size(const Call& call) {
  const int64_t block = call.attribute<int64_t>("blocksize");
  if (block < 1 || block > INT32_MAX) fail("blocksize {} is out of range", block);
  return block;
}

/// From [batch, the depth's three factors, height, width] to [batch, channel, height, row in the
/// block, width, column in the block].
Axes depth_to_space_order(const Call& call) {
  return call.text("mode", "DCR") == "DCR" ? Axes{0, 3, 4, 1, 5, 2} : Axes{0, 1, 4, 2, 5, 3};
}

Operands depth_to_space(const Call& call) {
  const Value x = call.input_of_rank(0, 4, 4);
  const int64_t block = block_size(call), channels = x.dim(1) / (block * block);
  if (x.dim(1) % (block * block) != 0) {
    fail("{} channels do not make blocks of {} x {}", x.dim(1), block, block);
  }
  const Axes order = depth_to_space_order(call);
  const Shape spatial = {x.dim(0), channels, x.dim(2), block, x.dim(3), block};
  const Value moved = transpose(reshape(x, permuted(spatial, inverse_permutation(order))), order);
  return {reshape(moved, {x.dim(0), channels, x.dim(2) * block, x.dim(3) * block})};
}

Operands space_to_depth(const Call& call) {
  const Value x = call.input_of_rank(0, 4, 4);
  const int64_t block = block_size(call);
  if (x.dim(2) % block != 0 || x.dim(3) % block != 0) {
    fail("shape {} does not divide into blocks of {} x {}", to_string(x.shape()), block, block);
  }
  const Value blocks =
      reshape(x, {x.dim(0), x.dim(1), x.dim(2) / block, block, x.dim(3) / block, block});
  return {merge_axes(transpose(blocks, inverse_permutation(depth_to_space_order(call))), 1, 4)};
}

constexpr Operator layout_table[] = {
    {"Concat", concatenate, Operator::any_number, "axis"},
    {"DepthToSpace", depth_to_space, 1, "blocksize mode=DCR|CRD"},
    {"Expand", expand_to, 2},
    {"Flatten", flatten, 1, "axis"},
    {"Identity", identity, 1},
    {"Pad", pad_axes, 4, "mode=constant|reflect|edge|wrap pads value"},
    {"Reshape", reshape_to, 2, "allowzero"},
    {"Slice", slice_axes, 5, "starts ends axes"},
    {"SpaceToDepth", space_to_depth, 1, "blocksize mode=DCR|CRD"},
    {"Split", split, 2, "axis split num_outputs"},
    {"Squeeze", squeeze_axes, 2, "axes"},
    {"Tile", tile, 2},
    {"Transpose", transpose_axes, 1, "perm"},
    {"Unsqueeze", unsqueeze_axes, 2, "axes"},
};

}  // namespace

Family layout_family() { return {"Shape and layout", layout_table}; }

}  // namespace runnel::onnx
