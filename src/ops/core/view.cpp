#include "ops/core/view.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

/// Bounds the recursion on a hostile chain of views; real ones are a few nodes long.
constexpr int max_slice_depth = 32;

Value slice_within(Value x, const Slice& cut, int depth);

Value slice_parts(Value x, const Concat& joined, const Slice& cut, int depth) {
  const int64_t end = cut.start + cut.count;
  Values parts;
  for (size_t i = std::ranges::upper_bound(joined.starts, cut.start) - joined.starts.begin() - 1;
       i < joined.starts.size() && joined.starts[i] < end; ++i) {
    const int64_t first = std::max<int64_t>(cut.start - joined.starts[i], 0);
    const int64_t last = std::min(end - joined.starts[i], x.input(i).dim(cut.axis));
    parts.push_back(slice_within(x.input(i), {cut.axis, first, last - first, 1}, depth));
  }
  return concat(std::move(parts), cut.axis);
}

Value slice_windows(Value x, Unfold unfolded, Slice cut, int depth) {
  Window& window = unfolded.window;
  if (cut.axis == unfolded.axis) {
    cut = {cut.axis, cut.start * window.hop,
           (cut.count - 1) * cut.step * window.hop + window.extent(), 1};
  } else if (cut.axis == x.rank() - 1) {
    window.size = cut.count;
    cut = {unfolded.axis, cut.start * window.dilation,
           (x.dim(unfolded.axis) - 1) * window.hop + window.extent(), 1};
  }
  return unfold(slice_within(x.input(), cut, depth), unfolded.axis, window);
}

/// Slices move towards their source, where they may cancel a concatenation or join another slice.
Value slice_within(Value x, const Slice& cut, int depth) {
  const auto [axis, start, count, step] = std::tie(cut.axis, cut.start, cut.count, cut.step);
  if (count == x.dim(axis) && step == 1) return x;
  Shape shape = with_size(x.shape(), axis, count);
  if (depth++ < max_slice_depth && element_count(shape) > 0) {
    const auto along = [&](int other) {
      return slice_within(x.input(), {other, start, count, step}, depth);
    };
    if (const auto* inner = x.made_by<Slice>(); inner != nullptr && inner->axis == axis) {
      return slice_within(
          x.input(),
          {axis, inner->start + start * inner->step, count, count > 1 ? step * inner->step : 1},
          depth);
    }
    if (const auto* joined = x.made_by<Concat>();
        joined != nullptr && joined->axis == axis && step == 1) {
      return slice_parts(x, *joined, cut, depth);
    }
    if (const auto* unfolded = x.made_by<Unfold>(); unfolded != nullptr && step == 1) {
      return slice_windows(x, *unfolded, cut, depth);
    }
    if (const auto* transposed = x.made_by<Transpose>()) {
      return transpose(along(transposed->permutation[axis]), transposed->permutation);
    }
    if (x.made_by<Broadcast>() != nullptr) {
      return broadcast(x.input().dim(axis) == 1 ? x.input() : along(axis), shape);
    }
    if (x.made_by<Reshape>() != nullptr) {
      if (const auto other = axis_before_reshape(x.input().shape(), x.shape(), axis)) {
        return reshape(along(*other), shape);
      }
    }
  }
  return emit(cut, {x}, x.type(), std::move(shape));
}

}  // namespace

void check_axis(Value x, int axis) {
  if (axis < 0 || axis >= x.rank()) fail("shape {} has no axis {}", to_string(x.shape()), axis);
}

Value reshape(Value x, Shape shape) {
  if (element_count(shape) != x.size()) {
    fail("cannot reshape {} to {}", to_string(x.shape()), to_string(shape));
  }
  if (x.made_by<Reshape>() != nullptr) x = x.input();
  if (shape == x.shape()) return x;
  // Every number in an expression comes through here, so this case makes no node of its own.
  if (x.size() == 1 && x.is_constant() && !x.node().op)
    return x.graph().add_constant(evaluate(x).reshaped(std::move(shape)));
  if (x.made_by<Broadcast>() != nullptr) {
    if (const auto unrepeated = reshape_repeated(x.input().shape(), x.shape(), shape)) {
      return broadcast(reshape(x.input(), *unrepeated), std::move(shape));
    }
  }
  return emit(Reshape(shape), {x}, x.type(), shape);
}

Value transpose(Value x, Axes permutation) {
  const Axes identity = axis_range(0, x.rank());
  if (!std::ranges::is_permutation(permutation, identity)) {
    fail("[{}] is not a permutation of the axes of {}", fmt::join(permutation, ", "),
         to_string(x.shape()));
  }
  Shape shape = permuted(x.shape(), permutation);
  if (x.made_by<Broadcast>() != nullptr)
    return broadcast(transpose(x.input(), permutation), std::move(shape));
  if (const auto* inner = x.made_by<Transpose>()) {
    for (int& axis : permutation) axis = inner->permutation[axis];
    x = x.input();
  }
  Axes long_axes = permutation;
  std::erase_if(long_axes, [&](int axis) { return x.dim(axis) == 1; });
  if (std::ranges::is_sorted(long_axes)) return reshape(x, std::move(shape));
  return emit(Transpose(std::move(permutation)), {x}, x.type(), std::move(shape));
}

Value slice(Value x, int axis, int64_t start, int64_t count, int64_t step) {
  check_axis(x, axis);
  if (count <= 1) step = 1;
  const int64_t length = x.dim(axis);
  const auto inside = [&](int64_t index) { return index >= 0 && index < length; };
  const bool fits = count > 0 && count <= length && step != 0 && step > -length - 1 &&
                    step <= length && inside(start) && inside(start + (count - 1) * step);
  if (!fits && count != 0) {
    fail("{} elements from {} in steps of {} do not fit axis {} of {}", count, start, step, axis,
         to_string(x.shape()));
  }
  return slice_within(x, {axis, start, count, step}, 0);
}

Value broadcast(Value x, Shape shape) {
  if (broadcast_shapes(x.shape(), shape) != shape) {
    fail("cannot broadcast {} to {}", to_string(x.shape()), to_string(shape));
  }
  if (x.made_by<Broadcast>() != nullptr) x = x.input();
  x = with_rank(x, static_cast<int>(shape.size()));
  return shape == x.shape() ? x : emit(Broadcast(shape), {x}, x.type(), shape);
}

Value unfold(Value x, int axis, Window window) {
  check_axis(x, axis);
  if (std::min({window.size, window.hop, window.dilation}) < 1) {
    fail("a window's size ({}), stride ({}) and dilation ({}) must be positive", window.size,
         window.hop, window.dilation);
  }
  if (window.size == 1) window.dilation = 1;
  const int64_t length = x.dim(axis);
  if (window.size > length || window.dilation > length || window.extent() > length) {
    fail("a window of {} with dilation {} does not fit axis {} of {}", window.size, window.dilation,
         axis, to_string(x.shape()));
  }
  Shape shape = with_size(x.shape(), axis, (length - window.extent()) / window.hop + 1);
  shape.push_back(window.size);
  if (window.size == 1 && window.hop == 1) return reshape(x, std::move(shape));
  return emit(Unfold(axis, window), {x}, x.type(), std::move(shape));
}

Value unsqueeze(Value x, int axis) {
  if (axis != x.rank()) check_axis(x, axis);
  Shape shape = x.shape();
  shape.insert(shape.begin() + axis, 1);
  return reshape(x, std::move(shape));
}

Value squeeze(Value x, int axis) {
  check_axis(x, axis);
  if (x.dim(axis) != 1) fail("cannot squeeze axis {} of {}", axis, to_string(x.shape()));
  Shape shape = x.shape();
  shape.erase(shape.begin() + axis);
  return reshape(x, std::move(shape));
}

Value first_axes(Value x, int rank) {
  return reshape(x, {x.shape().begin(), x.shape().begin() + rank});
}

Value with_rank(Value x, int rank) {
  if (rank <= x.rank()) return x;
  Shape shape = x.shape();
  shape.insert(shape.begin(), rank - x.rank(), 1);
  return reshape(x, std::move(shape));
}

Value move_axis(Value x, int from, int to) {
  check_axis(x, from);
  check_axis(x, to);
  Axes permutation = axis_range(0, x.rank());
  permutation.erase(permutation.begin() + from);
  permutation.insert(permutation.begin() + to, from);
  return transpose(x, std::move(permutation));
}

Value reverse(Value x, int axis) {
  check_axis(x, axis);
  return slice(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Value take(Value x, int axis, int64_t index) { return squeeze(slice(x, axis, index, 1), axis); }

void ViewOp::lower(Lowering& lowering, Node& node) const {
  std::optional<View> result = view_of(lowering.view(node.inputs[0]));
  if (!result) {
    // Only a reshape can fail. Its copy goes straight to where the result is wanted, if that can be
    // indexed by the input's axes.
    const View input = lowering.view(node.inputs[0]);
    result = lowering.allocate_dense(node.output());
    lowering.copy(input, *result->reshaped(input.shape));
  }
  lowering.bind(node.output(), *result);
}

std::string Reshape::describe() const { return "reshape " + to_string(shape); }
Values Reshape::apply(const Values& inputs) const { return {reshape(inputs[0], shape)}; }
std::optional<View> Reshape::view_of(View input) const { return input.reshaped(shape); }

std::string Transpose::describe() const {
  return fmt::format("transpose {}", fmt::join(permutation, ","));
}
Values Transpose::apply(const Values& inputs) const { return {transpose(inputs[0], permutation)}; }
std::optional<View> Transpose::view_of(View input) const { return input.transposed(permutation); }

std::string Slice::describe() const {
  return fmt::format("slice axis={} start={} count={} step={}", axis, start, count, step);
}
Values Slice::apply(const Values& inputs) const {
  return {slice(inputs[0], axis, start, count, step)};
}
std::optional<View> Slice::view_of(View input) const {
  return input.sliced(axis, start, count, step);
}

std::string Broadcast::describe() const { return "broadcast " + to_string(shape); }
Values Broadcast::apply(const Values& inputs) const { return {broadcast(inputs[0], shape)}; }
std::optional<View> Broadcast::view_of(View input) const { return input.broadcast_to(shape); }

std::string Unfold::describe() const {
  return fmt::format("unfold axis={} size={} hop={} dilation={}", axis, window.size, window.hop,
                     window.dilation);
}
Values Unfold::apply(const Values& inputs) const { return {unfold(inputs[0], axis, window)}; }
std::optional<View> Unfold::view_of(View input) const {
  View result =
      input.sliced(axis, 0, (input.shape[axis] - window.extent()) / window.hop + 1, window.hop);
  result.shape.push_back(window.size);
  result.strides.push_back(window.size > 1 ? input.strides[axis] * window.dilation : 0);
  return result;
}

}  // namespace runnel::ops
