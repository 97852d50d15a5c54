// Arranges the loops of the product kernel over given strides, and estimates what they cost.
#pragma once

#include <array>

#include "kernels/params/geometry.h"
#include "kernels/params/product.h"
#include "plan/view.h"

namespace runnel::ops {

struct SumLayout {
  kernels::ProductForm form;
  /// The result's axes, then the summed ones.
  Shape shape;
  /// The result's axes that vectors run along, outermost first. None in the inner form.
  Axes lane_axes;
  /// Its other axes, and the summed axes, outermost first.
  Axes row_axes;
  Axes depth_axes;
  /// In the kernel's order. An absent operand has no axes.
  std::array<View, kernels::ProductParams::operand_count> views;
  /// Between the panels of packed weights; 0 if b is not packed.
  int64_t packed_panel_stride = 0;

  int64_t columns() const;
};

/// How many vectors wide the panels are. It depends on the strides only through whether b has rows
/// to share it, so weights can be packed before the rest is known.
int panel_vectors(const SumLayout& layout, const kernels::Geometry& geometry);

/// Everything but the reduction and the epilogue's flags. Empty if the summed axes need more loops
/// than the kernel has.
std::optional<kernels::ProductParams> tile_sum(const SumLayout& layout,
                                               const kernels::Geometry& geometry);

struct Epilogue;
void set_epilogue(kernels::ProductParams& params, const Epilogue& epilogue);

/// Rough cycles on a core with two multipliers and two loads a cycle. Only the order matters.
double estimated_cycles(const kernels::ProductParams& params, bool vectors_aligned,
                        const kernels::Geometry& geometry);

}  // namespace runnel::ops
