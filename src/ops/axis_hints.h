// Which axis should have adjacent elements, as far as one node can tell.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace runnel {

/// The axis of a view's input whose adjacent elements are adjacent along `axis` of its output.
std::optional<int> axis_behind(Value value, int axis);

/// Whether the node's output is laid out as its inputs are.
bool keeps_layout(const Node& node);

/// The axis of the node's first input, where its kernel is much faster along one than the others.
std::optional<int> axis_that_suits(const Node& node, int lanes);

}  // namespace runnel
