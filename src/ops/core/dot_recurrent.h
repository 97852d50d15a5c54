// Lowers an integer recurrent layer for a microcontroller: see kernels/dot_recurrent.h.
#pragma once

#include "ops/core/recurrent.h"
#include "ops/core/recurrent_lowering.h"

namespace runnel::ops {

/// Emits `step`, from `layer_step`, with its weights packed again. `scaling` has a start and a
/// multiplier for each of their rows.
void emit_with_dots(Lowering& lowering, const RecurrentInputs& in,
                    const kernels::IntegerRecurrentParams& p, Scaling scaling, Step step);

}  // namespace runnel::ops
