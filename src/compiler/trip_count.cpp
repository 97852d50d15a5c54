#include "compiler/trip_count.h"

#include <algorithm>
#include <unordered_map>

#include "ops/core/constant.h"
#include "ops/core/control.h"
#include "ops/core/elementwise.h"

namespace runnel {
namespace {

/// The body's outputs that its condition depends on, itself first. Carried value k is both input
/// k + 1 and output k + 1, so these are also the inputs that matter. Empty if any is not constant.
std::vector<size_t> deciding_outputs(const Graph& body, const Values& carried) {
  std::vector<size_t> deciding{0};
  for (size_t next = 0; next < deciding.size(); ++next) {
    for (size_t input : inputs_behind(body.outputs[deciding[next]].value)) {
      if (std::ranges::contains(deciding, input)) continue;
      if (input > carried.size() || !carried[input - 1].is_constant()) return {};
      deciding.push_back(input);
    }
  }
  return deciding;
}

/// The part of the body that gives those outputs, with one more carried value that counts.
std::shared_ptr<Graph> counting_body(const Graph& body, const std::vector<size_t>& deciding) {
  auto counter = std::make_shared<Graph>();
  counter->origin = body.origin;
  counter->budget = body.budget;
  std::unordered_map<int, Value> copies;
  Values roots;
  for (size_t index : deciding) {
    const auto& [name, input] = body.inputs[index];
    copies[input.id()] = counter->add_input(name, input.type(), input.shape());
    roots.push_back(body.outputs[index].value);
  }
  const auto copy_of = [&](Value value) {
    if (!value) return value;
    return value.is_constant() ? ops::copy_constant(value, *counter) : copies.at(value.id());
  };
  for (Node* node : nodes_behind(roots, [](const Node& each) { return each.recipe.has_value(); })) {
    if (!node->op || node->recipe) continue;
    Values inputs;
    for (Value input : node->inputs) inputs.push_back(copy_of(input));
    int id = node->first_id;
    for (Value output : node->op->apply(inputs)) copies[id++] = output;
  }
  for (size_t index : deciding) {
    counter->outputs.push_back({body.outputs[index].name, copy_of(body.outputs[index].value)});
  }
  const Value count = counter->add_input("count", DataType::int64, {});
  counter->outputs.push_back({"count", ops::map(ops::Function::add, count, 1)});
  return counter;
}

}  // namespace

std::optional<int64_t> constant_trip_count(const Graph& body, const Values& carried, int64_t most,
                                           Graph& owner) {
  if (ops::uniform_number(body.outputs[0].value) == 1) return most;
  const std::vector<size_t> deciding = deciding_outputs(body, carried);
  if (deciding.empty()) return {};
  Values initial;
  for (size_t index = 1; index < deciding.size(); ++index) {
    initial.push_back(carried[deciding[index] - 1]);
  }
  initial.push_back(ops::filled(owner, DataType::int64, {}, 0));
  const Value always = ops::filled(owner, DataType::boolean, {}, 1);
  const Value count = ops::loop(most, always, counting_body(body, deciding), initial, {}).back();
  return ops::evaluate_integers(count)[0];
}

}  // namespace runnel
