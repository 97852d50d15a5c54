#pragma once

#include "graph/graph.h"

namespace runnel {

/// Uses Winograd's algorithm for the float convolutions that it is estimated to speed up. It
/// follows `fuse`, on hosts only, since it takes more memory.
void use_fast_convolutions(Graph& graph, int lanes);

}  // namespace runnel
