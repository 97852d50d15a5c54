// If, Loop and Scan: expanded in place when the compiler can follow them, and otherwise built as
// graphs of their own that a run-time step owns.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "compiler/scope.h"

namespace runnel {

onnx::Operands expand_if(const onnx::Call& call, const Scope& scope);
onnx::Operands expand_loop(const onnx::Call& call, const Scope& scope);
onnx::Operands expand_scan(const onnx::Call& call, const Scope& scope);

/// One bool, as rank 0.
Value as_condition(const onnx::Operand& operand);
/// The elements of a constant condition.
bool holds(Value condition);

/// A graph that runs under a branch or a loop, while it is being built.
class RuntimeBody {
 public:
  RuntimeBody(const Scope& owner, const SourceGraph& source);
  RuntimeBody(const RuntimeBody&) = delete;

  /// An input that changes from one iteration to the next. These come before any other.
  Value add_varying(DataType type, Shape shape);
  /// The owner's operand inside the body: a constant is copied, and the rest become inputs.
  onnx::Operand pass(onnx::Operand operand);
  /// Passes and binds what the owner means by each name.
  void capture(const std::vector<std::string_view>& names);
  /// The owner's values for the inputs that do not vary.
  Values fixed() const;

  void add_output(const onnx::Operand& operand);
  Scope& scope() { return scope_; }
  const std::shared_ptr<Graph>& graph() const { return graph_; }

 private:
  Value pass_tensor(Value value);

  const Scope& owner_;
  std::shared_ptr<Graph> graph_ = std::make_shared<Graph>();
  Frame frame_;
  Scope scope_;
};

}  // namespace runnel
