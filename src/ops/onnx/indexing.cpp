// Operators that choose elements by position.
#include <algorithm>

#include "graph/limits.h"
#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

Value flattened(Value x) { return reshape(x, {x.size()}); }

Value wrapped(Value indices, int64_t length) {
  return map(Function::wrap_index, indices, static_cast<double>(length));
}

Operands gather_slices(const Call& call) {
  const Value x = call.input(0);
  return {gather(x, call.input(1), call.axis(x.rank(), 0))};
}

/// Where each index points in the flattened x, given that it replaces its own place along `axis`.
Value element_offsets(Value x, Value indices, int axis) {
  const auto mismatch = [&] {
    fail("indices of shape {} do not fit data of shape {}", to_string(indices.shape()),
         to_string(x.shape()));
  };
  if (indices.rank() != x.rank()) mismatch();
  const Shape strides = dense_strides(x.shape());
  Value base = scalar_like(indices, 0);
  for (int other = 0; other < x.rank(); ++other) {
    if (other == axis) continue;
    if (indices.dim(other) > x.dim(other)) mismatch();
    base = base + positions(x.graph(), indices.dim(other), other, x.rank()) * strides[other];
  }
  return wrapped(indices, x.dim(axis)) * strides[axis] + base;
}

Operands gather_elements(const Call& call) {
  const Value x = call.input(0);
  const Value offsets = element_offsets(x, index_input(call, 1), call.axis(x.rank(), 0));
  return {gather(flattened(x), offsets, 0)};
}

/// The length of the coordinate tuples along the last axis of `indices`.
int tuple_length(Value x, Value indices, int batch_rank) {
  if (indices.rank() <= batch_rank || indices.dim(-1) > x.rank() - batch_rank ||
      !std::equal(x.shape().begin(), x.shape().begin() + batch_rank, indices.shape().begin())) {
    fail("indices of shape {} do not fit data of shape {}", to_string(indices.shape()),
         to_string(x.shape()));
  }
  return static_cast<int>(indices.dim(-1));
}

/// The row that each tuple names, once x's batch axes and indexed axes are merged into one.
Value tuple_rows(Value x, Value indices, int batch_rank) {
  const int last = indices.rank() - 1;
  const Shape batch(x.shape().begin(), x.shape().begin() + batch_rank);
  Value rows = align_to_axis(reshape(positions(x.graph(), element_count(batch)), batch), 0, last);
  for (int coordinate = 0; coordinate < indices.dim(last); ++coordinate) {
    const int64_t length = x.dim(batch_rank + coordinate);
    rows = rows * length + wrapped(take(indices, last, coordinate), length);
  }
  return broadcast(rows, Shape(indices.shape().begin(), indices.shape().end() - 1));
}

Operands gather_tuples(const Call& call) {
  const Value x = call.input(0), indices = index_input(call, 1);
  const int batch_rank = resolve_axis(call.integer("batch_dims", 0), x.rank());
  const int indexed = batch_rank + tuple_length(x, indices, batch_rank);
  return {gather(merge_axes(x, 0, indexed), tuple_rows(x, indices, batch_rank), 0)};
}

Value scatter_rows(const Call& call, Value x, Value rows, Value updates) {
  const std::string reduction = call.text("reduction", "none");
  if (reduction == "none") return scatter(x, rows, updates);
  if (reduction == "mul") return scatter(x, rows, updates, Reduction::product);
  if (reduction == "max") return scatter(x, rows, updates, Reduction::max);
  if (reduction == "min") return scatter(x, rows, updates, Reduction::min);
  if (reduction == "add") return scatter(x, rows, updates, Reduction::sum);

  // The mean counts the original element too, and integers round down.
  const DataType wide = is_floating(x.type()) ? x.type() : DataType::int64;
  const Value sum = scatter(cast(x, wide), rows, cast(updates, wide), Reduction::sum);
  const auto ones = [&](int64_t count) { return filled(call.graph(), wide, {count}, 1); };
  const Value count =
      align_to_axis(scatter(ones(x.dim(0)), rows, ones(rows.size()), Reduction::sum), 0, x.rank());
  if (is_floating(wide)) return sum / count;
  return cast((sum - map(Function::modulo, sum, count)) / count, x.type());
}

Value updates_input(const Call& call, const Shape& expected) {
  const Value updates = call.input(2);
  if (updates.shape() != expected) {
    fail("the updates have shape {}, but the indices need {}", to_string(updates.shape()),
         to_string(expected));
  }
  return updates;
}

Operands scatter_elements(const Call& call) {
  const Value x = call.input(0), indices = index_input(call, 1);
  const Value offsets = element_offsets(x, indices, call.axis(x.rank(), 0));
  const Value updates = flattened(updates_input(call, indices.shape()));
  return {reshape(scatter_rows(call, flattened(x), flattened(offsets), updates), x.shape())};
}

struct Box {
  Shape corner;
  Shape extent;
};

/// The box of x that constant tuples run through in row-major order, if they do.
std::optional<Box> box_of(Value x, Value indices) {
  if (!indices.is_constant() || indices.size() == 0 || indices.size() > limits::table_size)
    return {};
  const std::vector<int64_t> tuples = evaluate_integers(indices);
  const int rank = static_cast<int>(indices.dim(-1));
  Box box{{tuples.begin(), tuples.begin() + rank}, x.shape()};
  int64_t count = 1;
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t first = box.corner[axis], last = tuples[tuples.size() - rank + axis];
    if (first < 0 || last < first || last >= x.dim(axis)) return {};
    count *= box.extent[axis] = last - first + 1;
  }
  if (count * rank != indices.size()) return {};

  Shape expected = box.corner;
  for (auto tuple = tuples.begin(); tuple != tuples.end(); tuple += rank) {
    if (!std::equal(expected.begin(), expected.end(), tuple)) return {};
    for (int axis = rank - 1; axis >= 0; --axis) {
      if (++expected[axis] < box.corner[axis] + box.extent[axis]) break;
      expected[axis] = box.corner[axis];
    }
  }
  return box;
}

Value replace_box(Value x, const Box& box, Value part, int axis = 0) {
  if (axis == std::ssize(box.corner)) return part;
  const Value slab = slice(x, axis, box.corner[axis], box.extent[axis]);
  return replace_slice(x, axis, box.corner[axis], replace_box(slab, box, part, axis + 1));
}

Operands scatter_tuples(const Call& call) {
  const Value x = call.input(0), indices = index_input(call, 1);
  const int indexed = tuple_length(x, indices, 0);
  Shape expected(indices.shape().begin(), indices.shape().end() - 1);
  expected.insert(expected.end(), x.shape().begin() + indexed, x.shape().end());
  const Value updates = updates_input(call, expected);

  // This is how PyTorch writes an assignment to a slice.
  if (call.text("reduction", "none") == "none" && updates.type() == x.type()) {
    if (const auto box = box_of(x, indices)) {
      return {replace_box(x, *box, reshape(updates, box->extent))};
    }
  }
  const Value rows = flattened(tuple_rows(x, indices, 0));
  const Value scattered = scatter_rows(call, merge_axes(x, 0, indexed), rows,
                                       merge_axes(updates, 0, indices.rank() - 1));
  return {reshape(scattered, x.shape())};
}

Operands one_hot(const Call& call) {
  Value indices = cast(call.input(0), DataType::int64);
  const int rank = indices.rank() + 1, axis = call.axis(rank, -1);
  const int64_t depth = call.constant_integer(1);
  const Value classes = positions(call.graph(), depth, axis, rank);
  const Value off_on = vector_input(call, 2, 2, "values, off and on");
  if (call.opset() >= 11)
    indices = select(map(Function::less, indices, 0), indices + depth, indices);
  const Value is_on = map(Function::equal, unsqueeze(indices, axis), classes);
  return {select(is_on, take(off_on, 0, 1), take(off_on, 0, 0))};
}

Operands triangle(const Call& call) {
  const Value x = call.input_of_rank(0, 2);
  const Value diagonal =
      positions(call.graph(), x.dim(-1), 1, 2) - positions(call.graph(), x.dim(-2), 0, 2);
  const Value edge = call.has_input(1) ? call.scalar_input(1) : scalar_like(diagonal, 0);
  const Value is_kept = call.flag("upper", true) ? map(Function::less_equal, edge, diagonal)
                                                 : map(Function::less_equal, diagonal, edge);
  return {select(is_kept, x, scalar_like(x, 0))};
}

Operands reverse_sequence(const Call& call) {
  const Value x = call.input_of_rank(0, 2);
  const int time_axis = resolve_axis(call.integer("time_axis", 0), 2);
  const int batch_axis = resolve_axis(call.integer("batch_axis", 1), 2);
  if (time_axis == batch_axis) fail("time_axis and batch_axis are both {}", time_axis);
  const int64_t steps = x.dim(time_axis), batch = x.dim(batch_axis);
  const Value given = vector_input(call, 1, batch, "sequences");
  if (uniform_number(given) == steps) return {reverse(x, time_axis)};

  const Value lengths = align_to_axis(checked_lengths(given, steps), batch_axis, 2);
  const Value step = positions(call.graph(), steps, time_axis, 2);
  const Value source = select(map(Function::less, step, lengths), lengths - 1 - step, step);
  const Value member = positions(call.graph(), batch, batch_axis, 2);
  const Value rows = time_axis == 0 ? source * batch + member : member * steps + source;
  return {gather(merge_axes(x, 0, 2), rows, 0)};
}

constexpr Operator indexing_table[] = {
    {"Gather", gather_slices, 2, "axis"},
    {"GatherElements", gather_elements, 2, "axis"},
    {"GatherND", gather_tuples, 2, "batch_dims"},
    {"OneHot", one_hot, 3, "axis", "", 2},
    {"ReverseSequence", reverse_sequence, 2, "batch_axis time_axis"},
    {"Scatter", scatter_elements, 3, "axis"},
    {"ScatterElements", scatter_elements, 3, "axis reduction=none|add|mul|max|min|mean"},
    {"ScatterND", scatter_tuples, 3, "reduction=none|add|mul|max|min|mean"},
    {"Trilu", triangle, 2, "upper"},
};

}  // namespace

Family indexing_family() { return {"Indexing", indexing_table}; }

}  // namespace runnel::onnx
