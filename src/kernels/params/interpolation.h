#ifndef RUNNEL_KERNELS_PARAMS_INTERPOLATION_H
#define RUNNEL_KERNELS_PARAMS_INTERPOLATION_H

#include "base.h"

namespace runnel::kernels {

/// Along one axis, output[i] is the sum over t of weights[i][t] * input[positions[i][t]].
/// Positions are int32, and strides are in bytes.
struct InterpolationParams {
  enum Operand { input, output, positions, weights, operand_count };

  Index taps = 0;
  /// Its size is the output's.
  Loop<2> along;
  /// Both operands are adjacent along it.
  Loop<2> lanes;
  Loops<2, 8> outer;
  RUNNEL_FIELDS(taps, along, lanes, outer)
};

/// The input and output are i8, u8 or i16, and the weights are int32 with `shift` fraction bits.
struct IntegerInterpolationParams : InterpolationParams {
  Type types[2] = {Type::i8, Type::i8};
  int32_t zero_points[2] = {};
  int shift = 1;
  int32_t low = 0;
  int32_t high = 0;
  RUNNEL_FIELDS(taps, along, lanes, outer, types, zero_points, shift, low, high)
};

}  // namespace runnel::kernels

#endif
