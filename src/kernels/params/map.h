#ifndef RUNNEL_KERNELS_PARAMS_MAP_H
#define RUNNEL_KERNELS_PARAMS_MAP_H

#include "base.h"

namespace runnel::kernels {

constexpr int arity(Function function) {
  return function < Function::add ? 1 : function < Function::select ? 2 : 3;
}

struct Argument {
  /// An `input` is floats that are adjacent or shared by the lanes. Any other is `gathered`, as the
  /// second argument of an identity, so that no call spills the registers on the common path.
  enum class From { previous, input, temporary, number, gathered };
  From from = From::previous;
  int index = 0;
  float number = 0;
  RUNNEL_FIELDS(from, index, number)
};

struct Instruction {
  Function function = Function::identity;
  /// Only the first may be `previous`.
  Argument arguments[3] = {};
  /// The temporary that keeps the result for later instructions, or -1.
  int keep = -1;
  RUNNEL_FIELDS(function, arguments, keep)
};

/// A chain of elementwise functions on floats; truth is 1 or 0. Operand 0 is the output.
struct MapParams {
  static constexpr int max_operands = 6;
  static constexpr int max_instructions = 24;
  static constexpr int max_temporaries = 8;

  int instruction_count = 0;
  Instruction instructions[max_instructions] = {};
  /// f32, i32, i16, i8, u8 or boolean.
  Type types[max_operands] = {Type::f32, Type::f32, Type::f32, Type::f32, Type::f32, Type::f32};
  /// These three have strides in bytes. The output is contiguous along `lanes`.
  Loop<max_operands> lanes;
  /// With more than one row, the vectors of a block come from successive rows.
  Loop<max_operands> rows;
  Loops<max_operands, 8> outer;
  RUNNEL_FIELDS(instruction_count, instructions, types, lanes, rows, outer)
};

}  // namespace runnel::kernels

#endif
