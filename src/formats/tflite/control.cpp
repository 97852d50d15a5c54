// Loops, branches and resource variables. A resource never reaches the graph: it is known at import
// which variable it stands for.
#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

Names arguments(Call& call, size_t first) {
  Names values;
  for (size_t index = first; index < call.input_count(); ++index) {
    values.push_back(call.input(index).is_resource() ? call.value(index) : call.stored(index));
  }
  return values;
}

/// Adds the nodes of the subgraph that this field of the options names.
Names inlined(Call& call, int field, GraphBuilder& graph, const Names& values) {
  return Scope(call.scope, call.options.integer(field), Scope::Role::body, graph).run(values);
}

/// A body's outputs must be produced inside it, each by a node of its own.
void add_output(GraphBuilder& body, const Name& value, DataType type) {
  body.graph.outputs.push_back(
      {.name = body.add("Identity", {value}), .type = type, .has_rank = false});
}

GraphBuilder new_body(const Call& call) {
  GraphBuilder body(call.scope.translation().ledger);
  body.prefix = call.graph.prefix;
  return body;
}

Attribute finished(GraphBuilder& body) {
  return std::make_shared<const SourceGraph>(std::move(body.graph));
}

/// TFLite tests before each iteration and ONNX after it, so the test is written twice.
Names while_loop(Call& call) {
  enum Field { condition_index, body_index };
  const auto test = [&](GraphBuilder& graph, const Names& values) {
    const Names results = inlined(call, condition_index, graph, values);
    if (results.size() != 1) fail("its condition has {} outputs, but needs 1", results.size());
    return results[0];
  };
  Names values = arguments(call, 0);
  Names inputs{"", test(call.graph, values)};

  GraphBuilder body = new_body(call);
  const auto add_input = [&](const char* name, DataType type, bool is_scalar) {
    const Name claimed = call.scope.translation().ledger.claim(body.prefix + name);
    body.graph.inputs.push_back({.name = claimed, .type = type, .has_rank = is_scalar});
    return claimed;
  };
  add_input("/iteration", DataType::int64, true);
  add_input("/condition", DataType::boolean, true);
  std::vector<size_t> carried;
  for (size_t index = 0; index < values.size(); ++index) {
    if (call.input(index).is_resource()) continue;
    carried.push_back(index);
    inputs.push_back(values[index]);
    values[index] = add_input("/carried", call.input(index).type(), false);
  }

  const Names next = inlined(call, body_index, body, values);
  if (next.size() != values.size()) {
    fail("its body has {} outputs, but needs {}", next.size(), values.size());
  }
  for (size_t index = 0; index < values.size(); ++index) {
    if (call.input(index).is_resource() && next[index] != values[index]) {
      unsupported("a resource that changes between iterations");
    }
  }
  add_output(body, test(body, next), DataType::boolean);
  for (const size_t index : carried) add_output(body, next[index], call.input(index).type());
  const Names last = call.graph.add_with_outputs(carried.size(), "Loop", std::move(inputs),
                                                 {{"body", finished(body)}});
  for (size_t index = 0; index < carried.size(); ++index) values[carried[index]] = last[index];
  return values;
}

Names branch(Call& call) {
  enum Field { then_index, else_index };
  const Names values = arguments(call, 1);
  const auto body_of = [&](Field field) {
    GraphBuilder body = new_body(call);
    const Names results = inlined(call, field, body, values);
    for (size_t index = 0; index < results.size(); ++index) {
      add_output(body, results[index], call.output(index).type());
    }
    return finished(body);
  };
  return call.graph.add_with_outputs(
      call.output_count(), "If", {call.stored(0)},
      {{"then_branch", body_of(then_index)}, {"else_branch", body_of(else_index)}});
}

/// The subgraph's only effect is to give variables their initial values.
Names call_once(Call& call) {
  enum Field { subgraph_index };
  if (call.scope.role() != Scope::Role::main) unsupported("a place inside a subgraph");
  GraphBuilder unused = new_body(call);
  Scope(call.scope, call.options.integer(subgraph_index), Scope::Role::initialiser, unused).run({});
  return {};
}

Names variable_handle(Call& call) {
  enum Field { container, name };
  if (!call.output().is_resource()) fail("its output is not a resource");
  const std::string folder = call.options.text(container);
  return {(folder.empty() ? "" : folder + "/") + call.options.text(name)};
}

Variable& variable_of(Call& call) {
  if (!call.input(0).is_resource()) fail("input \"{}\" is not a resource", call.input(0).name);
  return call.scope.translation().variables[call.value(0)];
}

Names read_variable(Call& call) {
  Variable& variable = variable_of(call);
  if (variable.current.empty()) {
    Translation& translation = call.scope.translation();
    // An operator that was refused may be the one that sets it.
    if (!variable.initial && translation.unreadable.empty()) {
      fail("variable \"{}\" is read before it has a value", call.value(0));
    }
    if (!variable.initial) variable.initial.emplace();
    variable.current = variable.first = translation.ledger.claim(call.value(0) + "/state");
  }
  return {variable.current};
}

Names assign_variable(Call& call) {
  Variable& variable = variable_of(call);
  if (call.scope.role() == Scope::Role::body) unsupported("a place inside a loop or a branch");
  if (call.scope.role() == Scope::Role::main) {
    variable.current = call.stored(1);
    return {};
  }
  if (!call.input(1).is_constant()) unsupported("an initial value that is computed");
  call.scope.translation().ledger.spend(call.input(1).data.size());
  variable.initial = call.input(1).elements();
  return {};
}

constexpr Operator control_table[] = {
    {"ASSIGN_VARIABLE", assign_variable},
    {"CALL_ONCE", call_once, 103},
    {"IF", branch, 92},
    {"READ_VARIABLE", read_variable},
    {"VAR_HANDLE", variable_handle, 111},
    {"WHILE", while_loop, 93},
};

}  // namespace

Operators control_operators() { return control_table; }

}  // namespace runnel::tflite
