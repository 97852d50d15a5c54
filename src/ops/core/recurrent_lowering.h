// What lowering a recurrent layer takes in any number format.
#pragma once

#include "kernels/params/recurrent.h"
#include "plan/plan.h"

namespace runnel::ops {

/// [gates * units, depth] as [unit vector, depth, gate, lane], for `count` of the gates from
/// `first`. Int8 weights have a group of depth innermost.
View pack_gates(Lowering& lowering, Value weights, int64_t units, int first, int count);

/// Fills in `params`, whose equations are set, and returns the step without them. The node's inputs
/// begin with RecurrentInputs.
Step layer_step(Lowering& lowering, Node& node, bool reversed, kernels::RecurrentParams& params);

}  // namespace runnel::ops
