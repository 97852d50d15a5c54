#ifndef RUNNEL_KERNELS_PARAMS_NORMALISE_H
#define RUNNEL_KERNELS_PARAMS_NORMALISE_H

#include "base.h"

namespace runnel::kernels {

/// Each point of `rows` is a dense matrix of `length` by `interleaved` floats. With one lane, the
/// latter is 1.
struct NormaliseParams {
  enum Operand { input, output, operand_count };

  Normalisation kind = Normalisation::softmax;
  float epsilon = 0;
  Index length = 0;
  Index interleaved = 1;
  Loops<2, 8> rows;
  RUNNEL_FIELDS(kind, epsilon, length, interleaved, rows)
};

}  // namespace runnel::kernels

#endif
