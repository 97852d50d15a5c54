#pragma once

#include "graph/graph.h"
#include "kernels/params/geometry.h"

namespace runnel {

/// For a microcontroller: finds the windows and padding behind each integer product, so that its
/// kernel reads the unpadded input. What has more than two axes of windows is left as it is.
void use_window_kernels(Graph& graph, const kernels::Geometry& geometry);

}  // namespace runnel
