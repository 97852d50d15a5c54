#ifndef RUNNEL_KERNELS_PARAMS_PRODUCT_H
#define RUNNEL_KERNELS_PARAMS_PRODUCT_H

#include "base.h"

namespace runnel::kernels {

/// What the lanes of a vector run along.
enum class ProductForm {
  /// An output axis that only b has: a's elements are broadcast against vectors of b.
  outer,
  /// An output axis that a has: depthwise convolution, pooling, and reductions across rows.
  lanewise,
  /// The summed axis, for outputs too narrow to fill a vector.
  inner,
};

/// output = clamp(leaky(bias + sum of a * b + residual)), or a reduction of a alone.
/// The loops nest as batch, panels, lines, rows, depth.
struct ProductParams {
  enum Operand { a, b, bias, residual, slope, output, operand_count };

  ProductForm form = ProductForm::outer;
  Reduction reduction = Reduction::sum;
  bool has_b = true;
  bool has_bias = false;
  bool has_residual = false;
  bool has_slope = false;
  bool has_clamp = false;
  /// Whether each operand has one value for all the lanes, rather than adjacent values.
  bool shared_by_lanes[operand_count] = {};
  float low = 0;
  float high = 0;

  Loops<operand_count, 8> batch;
  /// Groups of `panel_vectors` vectors along the lanes' axis. The last has `last_columns` floats.
  Loop<operand_count> panels;
  int panel_vectors = 1;
  int last_columns = 1;
  /// In the outer form, b does not move along these two.
  Loop<operand_count> lines;
  Loop<operand_count> rows;
  /// Whole tiles have `tile_rows` rows, and `last_rows` are left over.
  int tile_rows = 1;
  int last_rows = 0;
  /// Over a and b, innermost first.
  Loop<2> depth[3] = {};
  RUNNEL_FIELDS(form, reduction, has_b, has_bias, has_residual, has_slope, has_clamp,
                shared_by_lanes, low, high, batch, panels, panel_vectors, last_columns, lines, rows,
                tile_rows, last_rows, depth)
};

/// Int8 by int8, or a reduction of int8, in the outer or lanewise form, with strides in bytes.
/// output = clamp(rescale(bias + sum) + zero_point), or the int32 sum itself.
struct IntegerProductParams : ProductParams {
  /// These two operands describe a Rescale, and take the places that floats give to others.
  static constexpr int multiplier = residual;
  static constexpr int shifts = slope;

  bool rescales = true;
  int32_t zero_point = 0;
  /// In place of a Rescale's two roundings.
  bool rounds_once = false;
  RUNNEL_FIELDS(form, reduction, has_b, shared_by_lanes, low, high, batch, panels, panel_vectors,
                last_columns, lines, rows, tile_rows, last_rows, depth, rescales, zero_point,
                rounds_once)
};

/// Floats by float16 or int8 weights, in the outer form, with strides in bytes and no epilogue.
struct ProductF16Params : ProductParams {};
struct ProductInt8Params : ProductParams {};

/// The inner form's tile: each row ends in a sum across lanes, so more rows gain little.
constexpr int max_inner_rows = 4;

}  // namespace runnel::kernels

#endif
