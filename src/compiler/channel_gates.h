#pragma once

#include "graph/graph.h"

namespace runnel {

/// Where an image's channels are scaled by run-time gates and then summed, as after a
/// squeeze-and-excitation block, scales the weights instead if they are far fewer.
void move_gates_to_weights(Graph& graph);

}  // namespace runnel
