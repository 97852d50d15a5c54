#include "ops/core/user_function.h"

#include <algorithm>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/lowering.h"
#include "plan/user_call.h"

namespace runnel::ops {
namespace {

struct Watch final : Op {
  Watch(std::string tensor, std::shared_ptr<const AfterLayer> observer)
      : name(std::move(tensor)), callback(std::move(observer)) {}

  std::string describe() const override {
    return fmt::format("watch {} {}", callback != nullptr, name);
  }
  Values apply(const Values& inputs) const override {
    return {watch(inputs[0], inputs[1], name, callback)};
  }
  void lower(Lowering& lowering, Node& node) const override {
    const Value x = node.inputs[1];
    lowering.bind(node.output(), lowering.view(x));
    if (!callback) return;
    lowering.emit(step_of({.name = name, .callback = callback, .inputs = {{x.type(), x.shape()}}},
                          {lowering.dense(x)}));
  }

  std::string name;
  std::shared_ptr<const AfterLayer> callback;
};

}  // namespace

std::string CallFunction::describe() const {
  Digest digest = digest_of(name);
  for (const FunctionAttribute& attribute : attributes)
    digest = combine(combine(digest, digest_of(attribute.name)), digest_of(attribute.value));
  return fmt::format("call {} {:016x}{:016x} per_frame={}{}", name, digest.high, digest.low,
                     function->per_frame, results);
}

Values CallFunction::apply(const Values& inputs) const {
  if (inputs.empty() ||
      std::max({inputs.size(), output_count, attributes.size()}) > max_call_arguments)
    unsupported("a function needs an input, and has at most {} inputs, outputs and attributes each",
                max_call_arguments);
  std::vector<TensorInfo> given;
  for (const Value input : inputs) given.push_back({"", input.type(), input.shape()});
  std::vector<TensorInfo> outputs(output_count, given[0]);
  if (function->outputs) function->outputs(given, attributes, outputs);

  auto op = std::make_shared<CallFunction>(*this);
  op->results.clear();
  std::vector<TensorType> types;
  for (const TensorInfo& output : outputs) {
    if (output.shape.size() > max_rank) fail("an output has more than {} axes", max_rank);
    types.push_back({output.type, output.shape});
    op->results += fmt::format(" {}{}", name_of(output.type), to_string(output.shape));
  }
  Values values = emit_all(std::move(op), inputs, std::move(types));
  // Large constants are otherwise computed under the weights' lock, where no user code may wait.
  for (Value& value : values) {
    if (value.is_constant()) value = value.graph().add_constant(evaluate(value));
  }
  return values;
}

void CallFunction::lower(Lowering& lowering, Node& node) const {
  UserCall call{
      .name = name, .function = function, .attributes = attributes, .outputs = node.outputs};
  std::vector<Operand> operands;
  for (const Value input : node.inputs) {
    call.inputs.push_back({input.type(), input.shape()});
    operands.emplace_back(lowering.dense(input));
  }
  for (const Value output : node.all_outputs())
    operands.emplace_back(lowering.allocate_dense(output));
  lowering.emit(step_of(std::move(call), std::move(operands)));
}

Value watch(Value earlier, Value x, std::string name, std::shared_ptr<const AfterLayer> callback) {
  // Nodes are lowered depth first, so each call comes as soon as its value is ready.
  return x.graph()
      .add_node(std::make_shared<Watch>(std::move(name), std::move(callback)),
                {earlier ? earlier : x, x}, {{x.type(), x.shape()}})
      .output();
}

}  // namespace runnel::ops
