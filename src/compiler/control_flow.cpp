#include "compiler/control_flow.h"

#include <algorithm>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/control.h"
#include "ops/core/view.h"

namespace runnel {

Value as_condition(const onnx::Operand& operand) {
  if (!operand.tensor) fail("the condition must be one bool");
  return ops::as_condition(operand.tensor);
}

bool holds(Value condition) { return ops::evaluate_integers(condition)[0] != 0; }

RuntimeBody::RuntimeBody(const Scope& owner, const SourceGraph& source)
    : owner_(owner), frame_{graph_.get(), &owner.frame()}, scope_(owner.shared(), frame_, source) {
  graph_->origin = owner.graph().origin;
  graph_->budget = owner.graph().budget;
}

Value RuntimeBody::add_varying(DataType type, Shape shape) {
  frame_.arguments.emplace_back();
  return graph_->add_input(std::to_string(graph_->inputs.size()), type, std::move(shape));
}

Value RuntimeBody::pass_tensor(Value value) {
  if (value.is_constant()) return ops::copy_constant(value, *graph_);
  const Value input = add_varying(value.type(), value.shape());
  frame_.arguments.back() = value;
  return input;
}

onnx::Operand RuntimeBody::pass(onnx::Operand operand) {
  if (operand.tensor) operand.tensor = pass_tensor(operand.tensor);
  if (operand.sequence) {
    Values items;
    for (Value item : operand.sequence->items()) items.push_back(pass_tensor(item));
    operand.sequence = onnx::Sequence(std::move(items));
  }
  return operand;
}

void RuntimeBody::capture(const std::vector<std::string_view>& names) {
  for (std::string_view name : names) scope_.bind(name, pass(owner_.find(name)));
}

Values RuntimeBody::fixed() const {
  Values values = frame_.arguments;
  std::erase(values, Value());
  return values;
}

void RuntimeBody::add_output(const onnx::Operand& operand) {
  if (!operand.tensor) unsupported("a sequence cannot depend on a run-time condition");
  graph_->outputs.push_back({std::to_string(graph_->outputs.size()), operand.tensor});
}

namespace {

const SourceGraph& branch_of(const onnx::Call& call, std::string_view name) {
  const SourceGraph& branch = call.body(name);
  if (!branch.inputs.empty() || branch.outputs.size() != call.output_count()) {
    fail("{} has {} inputs and {} outputs, but needs 0 and {}", name, branch.inputs.size(),
         branch.outputs.size(), call.output_count());
  }
  return branch;
}

onnx::Operands branch_at_run_time(const onnx::Call& call, const Scope& scope, Value condition,
                                  const SourceGraph& if_true, const SourceGraph& if_false) {
  // Both bodies take the same arguments.
  std::vector<std::string_view> names = captured_names(if_true);
  std::ranges::copy(captured_names(if_false), std::back_inserter(names));
  std::ranges::sort(names);
  names.erase(std::unique(names.begin(), names.end()), names.end());
  RuntimeBody first(scope, if_true), second(scope, if_false);
  first.capture(names);
  second.capture(names);

  onnx::Operands outputs = first.scope().run();
  const onnx::Operands others = second.scope().run();
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (!call.wants(index)) continue;
    first.add_output(outputs[index]);
    second.add_output(others[index]);
    const Shape &shape = outputs[index].tensor.shape(), &other = others[index].tensor.shape();
    if (shape != other) {
      unsupported(
          "the condition depends on run-time data, but \"{}\" is {} in one branch and {} in "
          "the other",
          call.node().outputs[index], to_string(shape), to_string(other));
    }
  }
  const Values results = ops::branch(condition, first.graph(), second.graph(), first.fixed());
  auto result = results.begin();
  for (size_t index = 0; index < outputs.size(); ++index) {
    if (call.wants(index)) outputs[index].tensor = *result++;
  }
  return outputs;
}

}  // namespace

onnx::Operands expand_if(const onnx::Call& call, const Scope& scope) {
  const Value condition = as_condition(call.operand(0));
  const SourceGraph& if_true = branch_of(call, "then_branch");
  const SourceGraph& if_false = branch_of(call, "else_branch");
  if (condition.is_constant()) return scope.nested(holds(condition) ? if_true : if_false).run();
  scope.ask_to_settle(condition);
  return branch_at_run_time(call, scope, condition, if_true, if_false);
}

}  // namespace runnel
