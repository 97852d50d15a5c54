#include "ops/core/index.h"

#include <algorithm>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

Value as_indices(Value indices) {
  if (is_floating(indices.type()))
    fail("indices must be integers, not {}", name_of(indices.type()));
  return indices.type() == DataType::int32 ? indices : cast(indices, DataType::int64);
}

/// Counted from the start, and checked.
std::vector<int64_t> constant_positions(Value indices, int64_t length) {
  std::vector<int64_t> positions = evaluate_integers(indices);
  for (int64_t& position : positions) {
    if (position < -length || position >= length) {
      fail("index {} is out of range for an axis of length {}", position, length);
    }
    if (position < 0) position += length;
  }
  return positions;
}

/// A view, if the positions are a run or a grid of runs with even spacing.
std::optional<Value> gather_as_view(Value x, const std::vector<int64_t>& positions, Shape grid,
                                    int axis) {
  std::erase(grid, 1);
  if (grid.size() > 2) return {};
  grid.insert(grid.begin(), 2 - grid.size(), 1);
  const int64_t start = positions[0];
  const int64_t row_step = grid[0] > 1 ? positions[grid[1]] - start : 1;
  const int64_t step = grid[1] > 1 ? positions[1] - start : 1;
  for (int64_t i = 0; i < std::ssize(positions); ++i) {
    if (positions[i] != start + i / grid[1] * row_step + i % grid[1] * step) return {};
  }
  if (grid[0] == 1 && step != 0) return slice(x, axis, start, grid[1], step);
  if (row_step < 1 || step < 1) return {};
  const Value covered = slice(x, axis, start, positions.back() - start + 1);
  if (step == 1 && row_step == grid[1]) return covered;
  if (row_step == 1 && step == grid[0]) {
    Shape split = with_size(x.shape(), axis, grid[0]);
    split.insert(split.begin() + axis, grid[1]);
    return move_axis(reshape(covered, split), axis, axis + 1);
  }
  // Either side of the grid could be the window, but a stream slides it, so the choice matters. It
  // is the shorter side, as in im2col, unless the rows are runs as far apart as a signal's frames
  // are.
  constexpr int64_t least_frame_hop = 16;
  const bool rows_are_windows = grid[0] >= grid[1] || (step == 1 && row_step >= least_frame_hop);
  const Window window =
      rows_are_windows ? Window{grid[1], row_step, step} : Window{grid[0], step, row_step};
  // What is too short for another window is not cropped.
  const int64_t end = std::min(positions.back() + window.hop, x.dim(axis));
  return move_axis(unfold(slice(x, axis, start, end - start), axis, window), x.rank(),
                   rows_are_windows ? axis + 1 : axis);
}

}  // namespace

Value gather(Value x, Value indices, int axis) {
  check_axis(x, axis);
  indices = as_indices(indices);
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + axis), indices.shape().begin(), indices.shape().end());
  if (indices.is_constant() && indices.size() > 0) {
    const auto positions = constant_positions(indices, x.dim(axis));
    if (const auto view = gather_as_view(x, positions, indices.shape(), axis))
      return reshape(*view, shape);
  }
  return emit(Gather(axis), {x, indices}, x.type(), shape);
}

Value scatter(Value x, Value indices, Value updates, std::optional<kernels::Reduction> reduction) {
  check_axis(x, 0);
  indices = as_indices(indices);
  if (indices.rank() != 1 || updates.shape() != with_size(x.shape(), 0, indices.size()) ||
      updates.type() != x.type()) {
    fail("cannot scatter {} {} at {} into {} {}", name_of(updates.type()),
         to_string(updates.shape()), to_string(indices.shape()), name_of(x.type()),
         to_string(x.shape()));
  }
  if (updates.size() == 0) return x;
  if (indices.is_constant()) constant_positions(indices, x.dim(0));
  return emit(Scatter(reduction), {x, indices, updates}, x.type(), x.shape());
}

void emit_scatter(Lowering& lowering, const View& table, const View& indices, const View& updates,
                  std::optional<kernels::Reduction> reduction) {
  lowering.emit(
      kernels::ScatterParams{kernel_type(table.type), kernel_type(indices.type),
                             reduction.has_value(), reduction.value_or(kernels::Reduction::sum),
                             table.shape[0], element_count(indices.shape),
                             count_over(table.shape, axis_range(1, table.rank()))},
      {updates, indices, table}, table);
}

std::string Gather::describe() const { return fmt::format("gather axis={}", axis); }
Values Gather::apply(const Values& inputs) const { return {gather(inputs[0], inputs[1], axis)}; }
void Gather::lower(Lowering& lowering, Node& node) const {
  const View table = lowering.dense(node.inputs[0]);
  const View indices = lowering.dense(node.inputs[1]);
  const View output = lowering.allocate_dense(node.output());
  const auto row_bytes = count_over(table.shape, axis_range(axis + 1, table.rank())) *
                         static_cast<int64_t>(size_of(table.type));
  lowering.emit(
      kernels::GatherParams{kernel_type(indices.type), count_over(table.shape, axis_range(0, axis)),
                            table.shape[axis], element_count(indices.shape), row_bytes},
      {table, indices, output}, output);
}

std::string Scatter::describe() const {
  return fmt::format("scatter reduction={}", reduction ? static_cast<int>(*reduction) : -1);
}
Values Scatter::apply(const Values& inputs) const {
  return {scatter(inputs[0], inputs[1], inputs[2], reduction)};
}
void Scatter::lower(Lowering& lowering, Node& node) const {
  const View indices = lowering.dense(node.inputs[1]);
  const View updates = lowering.dense(node.inputs[2]);
  const View original = lowering.view(node.inputs[0]);
  const View table = lowering.allocate_dense(node.output());
  lowering.copy(original, table);
  emit_scatter(lowering, table, indices, updates, reduction);
}

}  // namespace runnel::ops
