// What lowering a recurrent layer takes in any number format.
#pragma once

#include "ops/core/recurrent.h"
#include "plan/plan.h"

namespace runnel::ops {

/// Fills in `params`, whose equations are set, and returns the step without them. The node gives
/// the outputs.
Step layer_step(Lowering& lowering, Node& node, bool reversed, kernels::RecurrentParams& params,
                const RecurrentInputs& in);

/// What turns the sums with each matrix into gates. Each has a row for each row of its matrix.
struct Scaling {
  Value of_input, of_state, of_projection;
};
void place_scaling(Lowering& lowering, const kernels::RecurrentParams& params,
                   const Scaling& scaling, Step& step);

}  // namespace runnel::ops
