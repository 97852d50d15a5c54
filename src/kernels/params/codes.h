// The codes that the compiler and the kernels share.
#ifndef RUNNEL_KERNELS_PARAMS_CODES_H
#define RUNNEL_KERNELS_PARAMS_CODES_H

namespace runnel::kernels {

/// Numbered as runnel::Status.
enum class Outcome { ok, index_out_of_range };

/// Numbered as runnel::DataType.
enum class Type { f32 = 1, u8, i8, u16, i16, i32, i64, boolean = 9, f16, f64, u32, u64 };

enum class Function {
  // Of one value.
  identity,
  negate,
  abs,
  sign,
  floor,
  ceil,
  round,  // Halves go to the even neighbour.
  square,
  sqrt,
  exp,
  expm1,
  log,
  sigmoid,
  tanh,
  softplus,
  erf,
  sin,
  cos,
  atan,
  // Of two.
  add,
  subtract,
  multiply,
  divide,  // Integers truncate, and a zero divisor gives 0.
  min,     // Both keep NaN. On bool they are "and" and "or".
  max,
  pow,
  remainder,   // With the sign of the dividend, as C's fmod.
  modulo,      // With the sign of the divisor, as Python's %.
  leaky,       // a < 0 ? a * b : a
  wrap_index,  // Integers: a < 0 ? a + b : a, and an error unless that is in [0, b).
  equal,
  less,
  less_equal,
  // Of three.
  select,  // a ? b : c
};

enum class Reduction { sum, max, min, product };

enum class Normalisation {
  softmax,
  log_softmax,
  standard_score,    // (x - mean) / sqrt(variance + epsilon)
  root_mean_square,  // x / sqrt(mean(x^2) + epsilon)
};

/// Gates are in ONNX's order: z, r, n for a GRU and i, o, f, c for an LSTM.
enum class Cell { rnn, gru, gru_linear_before_reset, lstm };

enum class ActivationKind {
  sigmoid,
  tanh,
  relu,
  affine,
  leaky_relu,
  thresholded_relu,
  scaled_tanh,
  hard_sigmoid,
  elu,
  softsign,
  softplus,
};

}  // namespace runnel::kernels

#endif
