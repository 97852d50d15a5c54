// The kernels for every element type, which compute in 64 bits. Strides are in bytes.
#ifndef RUNNEL_KERNELS_PARAMS_WIDE_H
#define RUNNEL_KERNELS_PARAMS_WIDE_H

#include "base.h"

namespace runnel::kernels {

/// One elementwise function, or a cast. Operand 0 is the output.
struct WideMapParams {
  Function function = Function::identity;
  /// Decides whether the arithmetic is signed, unsigned or floating.
  Type arithmetic = Type::i64;
  Type types[4] = {Type::i64, Type::i64, Type::i64, Type::i64};
  Loop<4> inner;
  Loops<4, 8> outer;
  RUNNEL_FIELDS(function, arithmetic, types, inner, outer)
};

/// With adjacent outputs: a mask over rows of bytes, a cast between float32 and float16, or plain
/// arithmetic in 32 bits.
struct LaneMapParams : WideMapParams {};

/// The sum of a * b, or a reduction of a alone.
struct WideReduceParams {
  enum Operand { a, b, output, operand_count };

  Type type = Type::i64;
  Reduction reduction = Reduction::sum;
  bool has_b = false;
  Loops<3, 12> outer;
  Loops<2, 8> depth;
  RUNNEL_FIELDS(type, reduction, has_b, outer, depth)
};

struct RunningSumParams {
  enum Operand { input, output, operand_count };

  Type type = Type::f32;
  Loop<2> along;
  Loops<2, 8> outer;
  RUNNEL_FIELDS(type, along, outer)
};

struct TopKParams {
  enum Operand { input, values, indices, operand_count };

  Type type = Type::f32;
  bool largest = true;
  Index count = 0;
  /// Its size is the input's length.
  Loop<3> along;
  Loops<3, 8> outer;
  RUNNEL_FIELDS(type, largest, count, along, outer)
};

}  // namespace runnel::kernels

#endif
