#pragma once

#include <map>
#include <memory>
#include <string>

#include "graph/graph.h"
#include "ops/weight_cache.h"
#include "plan/plan.h"

namespace runnel {

/// Lowers a graph and places its buffers. `state` pairs the names of inputs with those of the
/// outputs that are fed back to them.
std::shared_ptr<Plan> make_plan(Graph& graph, const std::map<std::string, std::string>& state,
                                const Target& target, WeightCache& weights);

}  // namespace runnel
