#ifndef RUNNEL_KERNELS_PARAMS_INTEGER_H
#define RUNNEL_KERNELS_PARAMS_INTEGER_H

#include "base.h"

namespace runnel::kernels {

/// Multiplication by a real number as TFLite Micro and CMSIS-NN do it: a left shift, a rounding
/// doubling high multiply, then a right shift that rounds halves away from zero.
struct Rescale {
  int32_t multiplier = 0;
  /// The right shift, plus 256 times the left shift.
  int32_t shifts = 0;
  RUNNEL_FIELDS(multiplier, shifts)
};

/// output = clamp(zero_points[0] + rescales[0](f(a - zero_points[1], b - zero_points[2]))).
/// Each operand is i8, u8 or i16, and strides are in bytes.
struct IntegerMapParams {
  enum Operand { output, a, b, operand_count };
  enum class Kind {
    /// f is a.
    convert,
    /// f rescales a and b, then adds or subtracts them.
    add,
    subtract,
    multiply,
    /// One of the first three, as `linear`, which gives the same bytes.
    linear,
    /// No arithmetic: b is a table of 256 bytes, indexed by the bits of a.
    look_up,
  };

  /// output = clamp((a * of_a + b * of_b + constant) >> shift).
  struct Linear {
    int32_t of_a = 0;
    int32_t of_b = 0;
    int32_t constant = 0;
    int shift = 0;
    RUNNEL_FIELDS(of_a, of_b, constant, shift)
  };

  Kind kind = Kind::convert;
  Type types[operand_count] = {Type::i8, Type::i8, Type::i8};
  int32_t zero_points[operand_count] = {};
  Rescale rescales[operand_count] = {};
  int32_t low = 0;
  int32_t high = 0;
  /// Each operand is adjacent along it, or an input is repeated.
  Loop<operand_count> lanes;
  Loops<operand_count, 8> outer;
  Linear linear;
  RUNNEL_FIELDS(kind, types, zero_points, rescales, low, high, lanes, outer, linear)
};

/// Int8 rows of adjacent elements. E to the real value of -(16 * a + b) is powers[0][a] times
/// powers[1][b], two tables of 16 int32 with 31 fraction bits.
struct IntegerSoftmaxParams {
  enum Operand { input, powers, output, operand_count };
  static constexpr int table_size = 16;
  static constexpr int step_bits = 16;

  /// The output's steps in a probability of 1, with `step_bits` fraction bits.
  uint32_t steps_in_one = 0;
  int32_t zero_point = 0;
  Index length = 0;
  Loops<operand_count, 8> rows;
  RUNNEL_FIELDS(steps_in_one, zero_point, length, rows)
};

}  // namespace runnel::kernels

#endif
