#include "compiler/make_plan.h"

#include <algorithm>

#include "compiler/passes.h"
#include "graph/fail.h"
#include "ops/core/history.h"
#include "ops/lowering.h"
#include "plan/placement.h"

namespace runnel {
namespace {

View add_port(Plan& plan, std::vector<Port>& ports, const NamedValue& named) {
  const Value value = named.value;
  ports.push_back(
      {{named.name, value.type(), value.shape()}, static_cast<int>(plan.buffers.size())});
  plan.buffers.push_back({Region::io, value.size() * size_of(value.type())});
  return dense_view(ports.back().buffer, value.type(), value.shape());
}

}  // namespace

std::shared_ptr<Plan> make_plan(Graph& graph, const std::map<std::string, std::string>& state,
                                const Target& target, WeightCache& weights) {
  if (target.geometry.dot_bytes > 0) use_window_kernels(graph, target.geometry);
  auto plan = std::make_shared<Plan>();
  plan->target = &target;
  Lowering lowering(*plan, &weights);
  for (const NamedValue& input : graph.inputs) {
    lowering.bind(input.value,
                  add_port(*plan, state.contains(input.name) ? plan->state : plan->inputs, input));
  }

  // The next state is computed last, when the current one has most likely been read.
  Values results;
  std::vector<View> destinations;
  for (const NamedValue& output : graph.outputs) {
    if (std::ranges::contains(state, output.name, [](const auto& pair) { return pair.second; }))
      continue;
    results.push_back(output.value);
    destinations.push_back(add_port(*plan, plan->outputs, output));
  }
  for (const Port& port : plan->state) {
    const std::string& name = state.at(port.info.name);
    const Value next = std::ranges::find(graph.outputs, name, &NamedValue::name)->value;
    if (next.type() != port.info.type || next.shape() != port.info.shape) {
      fail("output \"{}\" is {} {}, so it cannot be the state of input \"{}\", which is {} {}",
           name, name_of(next.type()), to_string(next.shape()), port.info.name,
           name_of(port.info.type), to_string(port.info.shape));
    }
    results.push_back(next);
    const Value current = std::ranges::find(graph.inputs, port.info.name, &NamedValue::name)->value;
    destinations.push_back(ops::is_left_in_place(next, current)
                               ? lowering.view(current)
                               : lowering.temporary(next.type(), next.shape()));
  }
  lowering.lower(results, destinations);

  const std::vector<Lifetime> lifetimes = lifetimes_of(*plan);
  for (size_t i = 0; i < plan->state.size(); ++i) {
    const View& next = destinations[plan->outputs.size() + i];
    const int current = plan->state[i].buffer;
    if (next.buffer != current && !update_in_place(*plan, lifetimes, current, next.buffer)) {
      lowering.copy(next, dense_view(current, next.type, next.shape));
    }
  }
  place_buffers(*plan);
  weights.prune();
  return plan;
}

}  // namespace runnel
