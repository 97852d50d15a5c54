// Expands the nodes of a source graph into primitives, and keeps track of what their names mean.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/specialise.h"
#include "ops/onnx/operators.h"

namespace runnel {

/// What every scope of one specialisation shares.
class Specialisation {
 public:
  struct Step {
    NeededNode needed;
    const onnx::Operator* op;
    std::shared_ptr<const Origin> origin;
  };

  /// Worked out once for each graph, however often a loop runs it.
  const std::vector<Step>& steps_of(const SourceGraph& source);
  /// Counts one expanded node or iteration, and throws past the limit.
  void count_work(const Graph& graph);
  int64_t work() const { return work_; }

 private:
  std::unordered_map<const SourceGraph*, std::vector<Step>> steps_;
  int64_t work_ = 0;
};

/// Small inputs are settings that a plan may be keyed by; larger ones are data.
enum class Keys {
  /// A value that decides a shape may come from any small input.
  small_inputs,
  /// One that decides a branch is keyed only if it is likely to stay put.
  integer_scalars,
};

/// A graph under construction, and where its inputs come from.
struct Frame {
  /// The model's inputs that would make `value` a constant; empty if no set of keys would.
  std::vector<size_t> keys_behind(Value value, Keys allowed) const;
  /// Whether it depends on integer scalars alone.
  bool may_be_settled(Value condition) const;

  Graph* graph = nullptr;
  /// For a run-time body: its owner, and the owner's value for each input, or null if it varies.
  const Frame* outer = nullptr;
  Values arguments;
  /// For the model: each input's position in the source, or none if it is state.
  std::vector<std::optional<size_t>> positions;
  /// What `may_be_settled` has found, or each of a long row of conditions would walk the whole
  /// graph.
  mutable std::unordered_map<const Node*, bool> settleable{};
};

class Scope {
 public:
  /// Names that are not bound here are looked up in `outer`, which must build in the same frame.
  Scope(Specialisation& shared, const Frame& frame, const SourceGraph& source,
        const Scope* outer = nullptr);
  /// For a body that is expanded in place.
  Scope nested(const SourceGraph& body) const { return {shared_, frame_, body, this}; }

  void bind(std::string_view name, onnx::Operand operand) { names_[name] = std::move(operand); }
  const onnx::Operand& find(std::string_view name) const;
  /// Expands the nodes and gives the graph's outputs. A loop binds new inputs and runs it again.
  onnx::Operands run();

  /// Throws ValuesNeeded if keying the plan by some inputs would settle a condition.
  void ask_to_settle(Value condition) const;

  Specialisation& shared() const { return shared_; }
  const Frame& frame() const { return frame_; }
  Graph& graph() const { return *frame_.graph; }

 private:
  void expand(const Specialisation::Step& step, const onnx::Operands& inputs);
  onnx::Operands outputs_of(const onnx::Operator& op, const onnx::Call& call) const;

  Specialisation& shared_;
  const Frame& frame_;
  const SourceGraph& source_;
  const Scope* outer_;
  /// Initializers join on first use, so that those of a branch not taken cost nothing.
  mutable std::unordered_map<std::string_view, onnx::Operand> names_;
  /// Each step's inputs on the last run. A step whose inputs are the same again is skipped.
  std::vector<onnx::Operands> last_inputs_;
};

}  // namespace runnel
