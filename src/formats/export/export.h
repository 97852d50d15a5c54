#pragma once

#include "graph/graph.h"
#include "graph/source.h"

namespace runnel {

/// The graph in ONNX's operators, with Conv and MatMul for its products. It must not be fused, and
/// must hold no ring, branch or loop. Adds nodes to the graph, but changes none.
SourceGraph export_graph(const Graph& graph);

}  // namespace runnel
