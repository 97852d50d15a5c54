#pragma once

#include "graph/source.h"

namespace runnel::fuzzing {

/// Changes one thing: an operator, an edge, an attribute, a constant, a shape, a type or the opset.
void mutate(SourceGraph& graph, unsigned seed);
/// Appends a node of `donor` with its constants, feeds it values of `graph`, and makes it an
/// output.
void splice(SourceGraph& graph, const SourceGraph& donor, unsigned seed);

}  // namespace runnel::fuzzing
