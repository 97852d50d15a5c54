#include "ops/onnx/user_function.h"

#include <set>

#include "graph/fail.h"
#include "graph/source_edits.h"
#include "ops/core/user_function.h"
#include "ops/onnx/own_domain.h"

namespace runnel::onnx {
namespace {

FunctionAttribute attribute_for_user(const std::string& name, const Attribute& attribute) {
  return std::visit(
      [&]<class T>(const T& value) -> FunctionAttribute {
        if constexpr (std::is_arithmetic_v<T>) {
          return {name, Tensor::scalar(value)};
        } else if constexpr (std::is_same_v<T, std::string>) {
          return {name, Tensor::of<uint8_t>({std::ssize(value)}, {value.begin(), value.end()}),
                  true};
        } else if constexpr (std::is_same_v<T, Shape> || std::is_same_v<T, std::vector<float>>) {
          return {name, Tensor::of({std::ssize(value)}, value)};
        } else if constexpr (std::is_same_v<T, Weights>) {
          if (value.sparse)
            unsupported("attribute \"{}\" is sparse, so a function cannot take it", name);
          return {name, value.tensor};
        } else {
          unsupported(
              "attribute \"{}\" is not a number, a list of numbers, text or a tensor, so a "
              "function cannot take it",
              name);
        }
      },
      attribute);
}

/// The node's function, with the shape and the promise that the node states.
std::shared_ptr<const UserFunction> lambda_function(const Call& call) {
  for (const auto& [name, value] : call.node().attributes) {
    if (name != "function" && name != "shape" && name != "to" && name != "per_frame")
      unsupported("attribute \"{}\" is not supported", name);
  }
  UserFunction function = *call.node().function;
  function.per_frame = function.per_frame || call.flag("per_frame");
  function.outputs = [type = call.type("to"), stated = call.integers("shape")](
                         std::span<const TensorInfo> inputs, auto /*attributes*/,
                         std::span<TensorInfo> outputs) {
    Shape shape = stated;
    for (size_t axis = 0; axis < std::min(shape.size(), inputs[0].shape.size()); ++axis) {
      if (shape[axis] == -1) shape[axis] = inputs[0].shape[axis];
    }
    outputs[0] = {"", type, shape};
  };
  return std::make_shared<const UserFunction>(std::move(function));
}

Operands call_function(const Call& call) {
  ops::CallFunction op;
  op.name = function_name(call.node());
  if (is_lambda(call.node())) {
    op.function = lambda_function(call);
  } else {
    op.function = call.node().function;
    op.output_count = call.output_count();
    for (const auto& [name, value] : call.node().attributes)
      op.attributes.push_back(attribute_for_user(name, value));
  }
  const Values results = op.apply(call.inputs());
  return {results.begin(), results.end()};
}

}  // namespace

bool is_lambda(const SourceNode& node) { return node.domain == own_domain && node.op == "Lambda"; }

std::string function_name(const SourceNode& node) {
  const auto stated = node.attributes.find("function");
  if (is_lambda(node) && stated != node.attributes.end()) {
    if (const auto* name = std::get_if<std::string>(&stated->second)) return *name;
  }
  return full_name(node);
}

void bind_functions(SourceGraph& graph, const std::map<std::string, UserFunction>& functions) {
  if (functions.empty()) return;
  // A Lambda that is called "Tanh" must not take the place of that operator.
  std::set<std::string> of_lambdas;
  for (const SourceNode& node : graph.nodes) {
    if (is_lambda(node)) of_lambdas.insert(function_name(node));
  }
  for (SourceNode& node : graph.nodes) {
    edit_bodies(node, [&](SourceGraph& body) { bind_functions(body, functions); });
    const auto found = functions.find(function_name(node));
    if (found != functions.end() && (is_lambda(node) || !of_lambdas.contains(found->first)))
      node.function = std::make_shared<const UserFunction>(found->second);
  }
}

const Operator& user_operator() {
  static constexpr Operator op = {"function", call_function, Operator::any_number};
  return op;
}

}  // namespace runnel::onnx
