#ifndef RUNNEL_KERNELS_PARAMS_NORMALISE_H
#define RUNNEL_KERNELS_PARAMS_NORMALISE_H

#include "base.h"

namespace runnel::kernels {

/// Each row is `length` adjacent floats.
struct NormaliseParams {
  enum Operand { input, output, operand_count };

  Normalisation kind = Normalisation::softmax;
  float epsilon = 0;
  Index length = 0;
  Loops<2, 8> rows;
  RUNNEL_FIELDS(kind, epsilon, length, rows)
};

}  // namespace runnel::kernels

#endif
