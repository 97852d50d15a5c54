#include "ops/core/constant.h"

#include <algorithm>
#include <cstring>

#include "engine/dispatch.h"
#include "engine/execution.h"
#include "graph/fail.h"
#include "ops/core/elementwise.h"
#include "ops/core/sparse_constant.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/placement.h"

namespace runnel::ops {
namespace {

/// Shapes, axes and counters. Folded at once, they are known by their values rather than by recipe.
constexpr int64_t max_folded_at_once = 64;
/// A bias or an initial state, but not a weight matrix that another plan may have packed already.
constexpr int64_t max_inspected = 4096;

bool is_ready(Value value) {
  if (!value) return true;
  if (value.made_by<Broadcast>() != nullptr) value = value.input();
  return value.is_constant() && value.node().evaluated[value.index()].has_value();
}

Tensor compute(Value constant) {
  if (constant.made_by<Reshape>() != nullptr) {
    return evaluate(constant.input()).reshaped(constant.shape());
  }
  if (constant.made_by<Cast>() != nullptr && constant.size() <= max_inspected) {
    return evaluate(constant.input()).cast(constant.type());
  }
  Budget& budget = *constant.graph().budget;
  budget.spend_bytes(constant.size() * size_of(constant.type()));
  Tensor result = Tensor::uninitialised(constant.type(), constant.shape());
  const auto plan = std::make_shared<Plan>();
  plan->target = &host_target();
  plan->buffers.push_back({Region::io, result.bytes().size()});
  Lowering(*plan, nullptr).lower({constant}, {dense_view(0, result.type(), result.shape())});
  place_buffers(*plan);
  budget.spend_bytes(plan->scratch_bytes);
  int64_t left = budget.operations_left();
  const Status status = Execution(plan, result.bytes().data()).run_within(left);
  budget.spend_operations(budget.operations_left() - left);
  if (status != Status::ok) fail("{}", describe(status));
  return result;
}

template <class T>
std::vector<T> evaluate_as(Value constant) {
  const Tensor tensor = evaluate(constant).cast(data_type_of<T>());
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

}  // namespace

Value scalar_like(Value like, double number) {
  return filled(like.graph(), like.type(), {}, number);
}

Value filled(Graph& graph, DataType type, const Shape& shape, double number) {
  return broadcast(graph.add_constant(Tensor::scalar(number).cast(type)), shape);
}

Tensor evaluate(Value constant) {
  if (!constant.is_constant()) unsupported("a value that must be constant depends on an input");
  std::optional<Tensor>& known = constant.node().evaluated[constant.index()];
  if (!known) known = compute(constant);
  return *known;
}

std::vector<int64_t> evaluate_integers(Value constant) { return evaluate_as<int64_t>(constant); }
std::vector<double> evaluate_numbers(Value constant) { return evaluate_as<double>(constant); }

std::optional<double> uniform_number(Value value) {
  if (value.made_by<Broadcast>() != nullptr) value = value.input();
  if (!value.is_constant() || value.size() == 0) return {};
  if (!is_ready(value) && value.size() > max_inspected) return {};
  const Tensor tensor = evaluate(value);
  const auto bytes = tensor.bytes();
  const size_t size = size_of(tensor.type());
  if (std::memcmp(bytes.data(), bytes.data() + size, bytes.size() - size) != 0) return {};
  if (tensor.type() == DataType::float32) return tensor.values<float>()[0];
  return Tensor({tensor.type(), {}, bytes.data()}).cast(DataType::float64).values<double>()[0];
}

Values emit_all(std::shared_ptr<const Op> op, Values inputs, std::vector<TensorType> results) {
  Graph& graph = inputs.front().graph();
  Node& node = graph.add_node(std::move(op), std::move(inputs), std::move(results));
  const bool folds =
      node.recipe && node.as<Broadcast>() == nullptr && std::ranges::all_of(node.inputs, is_ready);
  Values outputs = node.all_outputs();
  for (Value& output : outputs) {
    if (output.size() == 0) {
      output = graph.add_constant(Tensor(output.type(), output.shape()));
    } else if (folds && output.size() <= max_folded_at_once) {
      output = graph.add_constant(evaluate(output));
    }
  }
  return outputs;
}

Value integer_table(Graph& graph, Shape shape, const std::vector<int64_t>& integers) {
  return graph.add_constant(Tensor::of(std::move(shape), integers));
}

Value copy_constant(Value constant, Graph& graph) {
  if (constant.made_by<Broadcast>() != nullptr) {
    return broadcast(copy_constant(constant.input(), graph), constant.shape());
  }
  const Weights weights = weights_of(constant);
  return weights.sparse ? constant_of(graph, weights) : graph.share_constant(weights);
}

}  // namespace runnel::ops
