// A step that runs the user's code. It has no row in the table of kernels: its kernel is
// `Kernel::count`, and `Step::compiled` makes the call.
#pragma once

#include "plan/plan.h"
#include "runnel/function.h"

namespace runnel {

/// Of each: inputs, outputs and attributes. A call describes them on the stack.
constexpr size_t max_call_arguments = 16;

/// The step's parameters. Its operands are the inputs and then the outputs, all dense.
struct UserCall {
  /// The function's, or that of the tensor that the callback sees.
  std::string name;
  /// One of these two.
  std::shared_ptr<const UserFunction> function;
  std::shared_ptr<const AfterLayer> callback;
  std::vector<FunctionAttribute> attributes;
  std::vector<TensorType> inputs, outputs;
};

Step step_of(UserCall call, std::vector<Operand> operands);

/// Null for any other step.
inline const UserCall* user_call_of(const Step& step) {
  const bool is_users = step.kind == Step::Kind::call && step.kernel == Kernel::count;
  return is_users ? static_cast<const UserCall*>(step.params.get()) : nullptr;
}

}  // namespace runnel
