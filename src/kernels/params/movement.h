#ifndef RUNNEL_KERNELS_PARAMS_MOVEMENT_H
#define RUNNEL_KERNELS_PARAMS_MOVEMENT_H

#include "base.h"

namespace runnel::kernels {

/// Strides are in bytes.
struct CopyParams {
  enum Operand { source, target, operand_count };

  int element_bytes = 4;
  /// The target's innermost axis.
  Loop<2> columns;
  /// The source's innermost axis, when that is another one.
  Loop<2> rows;
  Loops<2, 12> outer;
  RUNNEL_FIELDS(element_bytes, columns, rows, outer)
};

/// Dense tensors: output[o][i] = table[o][indices[i]], each a row of `row_bytes`.
struct GatherParams {
  enum Operand { table, indices, output, operand_count };

  /// i32 or i64.
  Type index_type = Type::i64;
  Index outer = 0;
  Index table_rows = 0;
  Index index_count = 0;
  Index row_bytes = 0;
  RUNNEL_FIELDS(index_type, outer, table_rows, index_count, row_bytes)
};

/// Dense tensors: table[indices[i]] becomes, or is combined with, updates[i].
struct ScatterParams {
  enum Operand { updates, indices, table, operand_count };

  Type type = Type::f32;
  /// i32 or i64.
  Type index_type = Type::i64;
  bool combines = false;
  Reduction reduction = Reduction::sum;
  Index table_rows = 0;
  Index index_count = 0;
  Index row_size = 0;
  RUNNEL_FIELDS(type, index_type, combines, reduction, table_rows, index_count, row_size)
};

}  // namespace runnel::kernels

#endif
