#include "ops/core/sum_tiling.h"

#include <algorithm>

#include "ops/core/sum_lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

using kernels::ProductForm;
using kernels::ProductParams;
using SumLoop = kernels::Loop<ProductParams::operand_count>;

bool moves_along(const View& view, int axis) {
  return axis < view.rank() && view.strides[axis] != 0;
}

/// The longest loop, preferring one along which b stands still, as most tiles require.
SumLoop take_rows(std::vector<SumLoop>& loops, bool must_share_b) {
  const auto merit = [&](const SumLoop& loop) -> int64_t {
    if (loop.stride[ProductParams::b] == 0) return 2 * loop.size;
    return must_share_b ? 0 : loop.size;
  };
  const auto best = std::ranges::max_element(loops, {}, merit);
  return take_loop(loops, best != loops.end() && merit(*best) == 0 ? loops.end() : best);
}

}  // namespace

int64_t SumLayout::columns() const { return count_over(shape, lane_axes); }

int panel_vectors(const SumLayout& layout, const kernels::Geometry& geometry) {
  if (layout.form != ProductForm::outer) return 1;
  const bool has_rows = std::ranges::any_of(layout.row_axes, [&](int axis) {
    return layout.shape[axis] > 1 && !moves_along(layout.views[ProductParams::b], axis);
  });
  int most = has_rows ? geometry.panel_vectors : kernels::max_tile_vectors;
  while (geometry.tile_rows[most] == 0) --most;
  return balanced(divide_up(layout.columns(), geometry.lanes), most);
}

std::optional<ProductParams> tile_sum(const SumLayout& layout, const kernels::Geometry& geometry) {
  ProductParams p;
  p.form = layout.form;
  const bool in_bytes = layout.views[ProductParams::a].type != DataType::float32 ||
                        layout.views[ProductParams::b].type != DataType::float32;
  const StrideUnit unit = in_bytes ? StrideUnit::bytes : StrideUnit::elements;
  p.has_b = layout.views[ProductParams::b].rank() > 0;

  const auto depth =
      loops_over<2>(layout.shape, layout.depth_axes,
                    {layout.views[ProductParams::a], layout.views[ProductParams::b]}, unit);
  if (depth.size() > std::size(p.depth)) return {};
  std::ranges::copy(depth, p.depth);

  p.panel_vectors = panel_vectors(layout, geometry);
  const int64_t width = int64_t{p.panel_vectors} * geometry.lanes;
  p.panels.size = divide_up(layout.columns(), width);
  p.last_columns = static_cast<int>(layout.columns() - (p.panels.size - 1) * width);
  for (int i = 0; i < ProductParams::operand_count; ++i) {
    p.shared_by_lanes[i] =
        layout.lane_axes.empty() || !moves_along(layout.views[i], layout.lane_axes.back());
    const bool is_packed = i == ProductParams::b && layout.packed_panel_stride != 0;
    const int64_t elements = is_packed              ? layout.packed_panel_stride
                             : p.shared_by_lanes[i] ? 0
                                                    : width;
    p.panels.stride[i] =
        elements * static_cast<int64_t>(in_bytes ? size_of(layout.views[i].type) : 1);
  }

  auto loops = loops_over(layout.shape, layout.row_axes, layout.views, unit);
  p.rows = take_rows(loops, p.form == ProductForm::outer || in_bytes);
  if (p.form == ProductForm::lanewise) {
    // With the taps that run along the rows innermost, the tile loads each vector once.
    auto* along_rows = std::find_if(p.depth, p.depth + depth.size(), [&](const auto& loop) {
      return loop.stride[0] == p.rows.stride[ProductParams::a];
    });
    if (along_rows != p.depth + depth.size()) std::swap(*along_rows, p.depth[0]);
  }
  // Lines repeat a panel's work. That pays when they share its b, which then stays in cache.
  const auto shares_b = std::ranges::find(
      loops, 0, [](const SumLoop& loop) { return loop.stride[ProductParams::b]; });
  p.lines = take_loop(loops, shares_b != loops.end() ? shares_b : loops.begin());
  if (loops.size() > std::size(p.batch.loop)) return {};
  assign(p.batch, loops);

  int most_rows =
      p.form == ProductForm::inner ? kernels::max_inner_rows : geometry.tile_rows[p.panel_vectors];
  // Each row of a depthwise tile holds a sum and an input, and AVX2's 16 registers also need a
  // weight.
  constexpr int most_depthwise_rows_on_avx2 = 7;
  if (p.form == ProductForm::lanewise && p.has_b && !in_bytes &&
      geometry.lanes == kernels::avx2_geometry.lanes)
    most_rows = most_depthwise_rows_on_avx2;
  p.tile_rows = balanced(p.rows.size, most_rows);
  p.last_rows = static_cast<int>(p.rows.size % p.tile_rows);
  return p;
}

void set_epilogue(ProductParams& p, const Epilogue& epilogue) {
  p.has_bias = static_cast<bool>(epilogue.bias);
  p.has_residual = static_cast<bool>(epilogue.residual);
  p.has_slope = static_cast<bool>(epilogue.slope);
  p.has_clamp = epilogue.clamps();
  p.low = epilogue.low;
  p.high = epilogue.high;
}

double estimated_cycles(const ProductParams& p, bool vectors_aligned,
                        const kernels::Geometry& geometry) {
  constexpr double per_cycle = 2;
  constexpr double tile_cycles = 16;
  constexpr double tap_cycles = 3;
  constexpr double panel_cycles = 25;
  constexpr double across_lanes_cycles = 6;
  // A load that straddles two cache lines counts twice.
  const double load = vectors_aligned || geometry.lanes == 1 ? 1 : 2;
  const auto taps = static_cast<double>(p.depth[1].size * p.depth[2].size);
  const bool inner = p.form == ProductForm::inner;
  const auto terms =
      taps * static_cast<double>(divide_up(p.depth[0].size, inner ? geometry.lanes : 1));

  const auto tile = [&](int rows, int vectors) -> double {
    if (rows == 0) return 0;
    const double sums = rows * vectors;
    const double b_loads = !p.has_b ? 0 : p.rows.stride[ProductParams::b] == 0 && !inner ? 1 : rows;
    const double loads =
        p.form == ProductForm::outer ? rows + vectors * load : rows * load + b_loads;
    const double issue = std::max({sums, loads, 1.0 * geometry.sums_in_flight}) / per_cycle;
    return tile_cycles + taps * tap_cycles + terms * issue +
           sums * (inner ? across_lanes_cycles : 1);
  };
  const auto panel = [&](int64_t vectors) {
    const auto width = static_cast<int>(vectors);
    const int64_t whole_tiles = p.rows.size / p.tile_rows;
    const double line =
        static_cast<double>(whole_tiles) * tile(p.tile_rows, width) + tile(p.last_rows, width);
    return panel_cycles + static_cast<double>(p.lines.size) * line;
  };
  double cycles = static_cast<double>(p.panels.size - 1) * panel(p.panel_vectors) +
                  panel(divide_up(p.last_columns, geometry.lanes));
  for (int i = 0; i < p.batch.rank; ++i) cycles *= static_cast<double>(p.batch.loop[i].size);
  return cycles;
}

}  // namespace runnel::ops
