#include "compiler/scope.h"

#include <algorithm>

#include "compiler/control_flow.h"
#include "graph/fail.h"
#include "graph/limits.h"
#include "ops/core/sparse_constant.h"

namespace runnel {
namespace {

/// Twice the most axes, as a Pad needs, with room to spare for the lengths of a Split.
constexpr int64_t max_key_size = 32;

bool may_be_key(Value input, Keys allowed) {
  if (input.rank() > 1) return false;
  if (allowed == Keys::small_inputs) return input.size() <= max_key_size;
  return input.size() == 1 && !is_floating(input.type());
}

}  // namespace

const std::vector<Specialisation::Step>& Specialisation::steps_of(const SourceGraph& source) {
  const auto [found, is_new] = steps_.try_emplace(&source);
  if (!is_new) return found->second;
  for (NeededNode& needed : needed_nodes(source)) {
    const SourceNode& node = *needed.node;
    const onnx::Operator* op = onnx::find_operator(node);
    if (!op) unsupported("{}: the operator is not supported", describe(node));
    found->second.push_back({std::move(needed), op,
                             std::make_shared<const Origin>(Origin{display_name(node), node.op})});
  }
  return found->second;
}

void Specialisation::count_work(const Graph& graph) {
  if (std::max(++work_, static_cast<int64_t>(graph.node_count())) > limits::expanded_nodes) {
    fail("the model expands to more than the limit of {} nodes", limits::expanded_nodes);
  }
}

std::vector<size_t> Frame::keys_behind(Value value, Keys allowed) const {
  std::vector<size_t> keys;
  for (size_t input : inputs_behind(value)) {
    if (!outer) {
      if (!positions[input] || !may_be_key(graph->inputs[input].value, allowed)) return {};
      keys.push_back(*positions[input]);
      continue;
    }
    if (!arguments[input]) return {};
    const std::vector<size_t> more = outer->keys_behind(arguments[input], allowed);
    if (more.empty()) return {};
    keys.append_range(more);
  }
  std::ranges::sort(keys);
  keys.erase(std::unique(keys.begin(), keys.end()), keys.end());
  return keys;
}

bool Frame::may_be_settled(Value condition) const {
  const auto is_known = [&](const Node& node) { return node.recipe || settleable.contains(&node); };
  const auto is_so = [&](Value value) {
    return !value || value.is_constant() || settleable.at(&value.node());
  };
  for (Node* node : nodes_behind({condition}, is_known)) {
    settleable[node] = node->op ? std::ranges::all_of(node->inputs, is_so)
                                : !keys_behind(node->output(), Keys::integer_scalars).empty();
  }
  return is_so(condition);
}

Scope::Scope(Specialisation& shared, const Frame& frame, const SourceGraph& source,
             const Scope* outer)
    : shared_(shared), frame_(frame), source_(source), outer_(outer) {}

const onnx::Operand& Scope::find(std::string_view name) const {
  if (const auto bound = names_.find(name); bound != names_.end()) return bound->second;
  if (const auto stored = source_.initializers.find(name); stored != source_.initializers.end()) {
    return names_[stored->first] = ops::constant_of(graph(), stored->second);
  }
  if (!outer_) fail("nothing produces \"{}\"", name);
  return outer_->find(name);
}

onnx::Operands Scope::run() {
  const std::vector<Specialisation::Step>& steps = shared_.steps_of(source_);
  const bool is_repeat = !last_inputs_.empty();
  last_inputs_.resize(steps.size());
  const std::shared_ptr<const Origin> owner = graph().origin;
  onnx::Operands inputs;
  for (size_t index = 0; index < steps.size(); ++index) {
    const Specialisation::Step& step = steps[index];
    const SourceNode& node = *step.needed.node;
    graph().origin = step.origin;
    located([&] { return describe(node); },
            [&] {
              shared_.count_work(graph());
              inputs.clear();
              for (const std::string& name : node.inputs) {
                inputs.push_back(name.empty() ? onnx::Operand() : find(name));
              }
              // A body also reads names that are not among its node's inputs.
              if (is_repeat && step.op->define && inputs == last_inputs_[index]) return;
              expand(step, inputs);
              last_inputs_[index].swap(inputs);
            });
  }
  graph().origin = owner;

  onnx::Operands outputs;
  for (const TensorInfo& output : source_.outputs) outputs.push_back(find(output.name));
  return outputs;
}

void Scope::expand(const Specialisation::Step& step, const onnx::Operands& inputs) {
  const onnx::Call call(step.needed, inputs, graph());
  onnx::Operands outputs = outputs_of(*step.op, call);
  for (size_t index = 0; index < call.output_count(); ++index) {
    if (!call.wants(index)) continue;
    const std::string& name = call.node().outputs[index];
    if (index >= outputs.size()) unsupported("output {} (\"{}\") is not supported", index, name);
    bind(name, std::move(outputs[index]));
  }
}

onnx::Operands Scope::outputs_of(const onnx::Operator& op, const onnx::Call& call) const {
  try {
    if (op.define) return onnx::expand(op, call);
    if (op.name == "If") return expand_if(call, *this);
    return op.name == "Loop" ? expand_loop(call, *this) : expand_scan(call, *this);
  } catch (const onnx::ConstantNeeded& needed) {
    std::vector<size_t> keys = frame_.keys_behind(needed.value, Keys::small_inputs);
    if (!keys.empty()) throw ValuesNeeded{std::move(keys)};
    unsupported(
        "\"{}\" decides a shape but depends on run-time data; every shape must follow from "
        "the inputs' shapes and from small inputs that are not state",
        needed.name);
  }
}

void Scope::ask_to_settle(Value condition) const {
  if (!frame_.may_be_settled(condition)) return;
  std::vector<size_t> keys = frame_.keys_behind(condition, Keys::integer_scalars);
  if (!keys.empty()) throw ValuesNeeded{std::move(keys)};
}

}  // namespace runnel
