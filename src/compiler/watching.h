// The layers' outputs that `Options::after_layer` sees. They pass through the compiler as further
// outputs of the graph, so no pass has to know of them, and a model with no callback has none.
#pragma once

#include <map>
#include <string>

#include "graph/graph.h"
#include "graph/source.h"
#include "runnel/function.h"

namespace runnel {

class Scope;

/// Appends an output for each of the builder's layers, or otherwise for each node's results.
void add_watched_outputs(const SourceModel& model, const Scope& scope);
void drop_watched_outputs(Graph& graph);
/// Replaces those outputs by a call as each is ready. `state` pairs inputs with outputs.
void call_after_layers(Graph& graph, const AfterLayer& callback,
                       const std::map<std::string, std::string>& state);

}  // namespace runnel
