#include "plan/user_call.h"

#include <algorithm>
#include <array>

#include "graph/fail.h"
#include "graph/status.h"

namespace runnel {
namespace {

Status invoke(const UserCall& call, void* const* operands) {
  std::array<TensorView, max_call_arguments> inputs;
  std::array<OutputView, max_call_arguments> outputs;
  for (size_t i = 0; i < call.inputs.size(); ++i)
    inputs[i] = {call.inputs[i].type, call.inputs[i].shape, *operands++};
  for (size_t i = 0; i < call.outputs.size(); ++i)
    outputs[i] = {call.outputs[i].type, call.outputs[i].shape, *operands++};
  if (call.callback) return (*call.callback)(call.name, inputs[0]) ? Status::ok : Status::stopped;
  if (!call.function->run) fail("it was only declared, for a bundle to call");
  call.function->run({{inputs.data(), call.inputs.size()},
                      {outputs.data(), call.outputs.size()},
                      call.attributes});
  return Status::ok;
}

kernels::Outcome run(const void* params, void* const* operands) {
  const UserCall& call = *static_cast<const UserCall*>(params);
  const char* kind = call.callback ? "after_layer for" : "function";
  Status status = Status::ok;
  try {
    status = invoke(call, operands);
  } catch (const std::exception& error) {
    status = function_failure(kind, call.name, error.what());
  } catch (...) {
    status = function_failure(kind, call.name, "it threw something that is not a std::exception");
  }
  return static_cast<kernels::Outcome>(status);
}

template <class View>
size_t checked_size(std::span<const View> views, size_t index, DataType type, const char* kind) {
  if (index >= views.size()) fail("there is no {} {}; the call has {}", kind, index, views.size());
  if (views[index].type != type)
    fail("{} {} is {}, not {}", kind, index, name_of(views[index].type), name_of(type));
  return element_count(views[index].shape);
}

}  // namespace

Step step_of(UserCall call, std::vector<Operand> operands) {
  Step step;
  step.result = call.callback ? call.inputs[0] : call.outputs[0];
  step.params = std::make_shared<const UserCall>(std::move(call));
  step.compiled = run;
  step.operands = std::move(operands);
  return step;
}

size_t FunctionCall::input_size(size_t index, DataType type) const {
  return checked_size(inputs, index, type, "input");
}
size_t FunctionCall::output_size(size_t index, DataType type) const {
  return checked_size(outputs, index, type, "output");
}

const Tensor& FunctionCall::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes, name, &FunctionAttribute::name);
  if (found == attributes.end()) fail("the node has no attribute \"{}\"", name);
  return found->value;
}

}  // namespace runnel
