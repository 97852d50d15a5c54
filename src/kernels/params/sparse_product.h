#ifndef RUNNEL_KERNELS_PARAMS_SPARSE_PRODUCT_H
#define RUNNEL_KERNELS_PARAMS_SPARSE_PRODUCT_H

#include "product.h"
#include "sparse.h"

namespace runnel::kernels {

/// After a product's own operands: the room for staged inputs, if the weights need any.
constexpr int sparse_room_operand = ProductParams::operand_count;

/// A product in the outer form whose b is packed sparse. Each panel is one vector, and it has no
/// lines and no loops of depth.
struct SparseProductParams : ProductParams {
  SparseForm sparse = SparseForm::shared;
  /// The panels before it are left to other threads.
  Index first_panel = 0;
  RUNNEL_FIELDS(has_bias, has_residual, has_slope, has_clamp, shared_by_lanes, low, high, batch,
                panels, last_columns, rows, sparse, first_panel)
};

/// The same of int8, or of int32 with sums that wrap round.
struct SparseIntegerProductParams : IntegerProductParams {
  enum class Factors { bytes, words, words_by_bytes };

  SparseForm sparse = SparseForm::shared;
  Index first_panel = 0;
  Factors factors = Factors::bytes;
  RUNNEL_FIELDS(low, high, batch, panels, last_columns, rows, rescales, zero_point, rounds_once,
                sparse, first_panel, factors)
};

}  // namespace runnel::kernels

#endif
