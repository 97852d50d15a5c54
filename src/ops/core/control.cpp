#include "ops/core/control.h"

#include <utility>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

void check_alike(const char* what, const Values& first, const Values& second) {
  if (first.size() != second.size())
    fail("{} differ in number: {} and {}", what, first.size(), second.size());
  for (size_t i = 0; i < first.size(); ++i) {
    if (first[i].type() != second[i].type() || first[i].shape() != second[i].shape()) {
      unsupported("{} differ at run time: {} {} and {} {}", what, name_of(first[i].type()),
                  to_string(first[i].shape()), name_of(second[i].type()),
                  to_string(second[i].shape()));
    }
  }
}

Values part_of(const Values& values, size_t first, size_t count = std::dynamic_extent) {
  const auto part = std::span(values).subspan(first, count);
  return {part.begin(), part.end()};
}

std::string fingerprint(const Graph& body) {
  const Digest digest = digest_of(to_string(body));
  return fmt::format("{:016x}{:016x}", digest.high, digest.low);
}

std::vector<View> views_of(Lowering& lowering, const Values& values) {
  std::vector<View> views;
  for (const Value value : values) views.push_back(lowering.view(value));
  return views;
}

/// Takes (iteration, condition) and gives (iteration + 1, whether to run that iteration).
void build_counter(Graph& counter, int64_t trip_count, const Shape& condition_shape) {
  const Value next = counter.add_input("iteration", DataType::int64, {}) + 1.0;
  const Value condition =
      as_condition(counter.add_input("condition", DataType::boolean, condition_shape));
  const Value in_range =
      map(Function::less, next, counter.add_constant(Tensor::scalar(trip_count)));
  counter.outputs = {{"next", next}, {"continues", map(Function::min, in_range, condition)}};
}

}  // namespace

Value as_condition(Value condition) {
  if (condition.type() != DataType::boolean || condition.size() != 1) {
    fail("a condition must be one bool, not {} {}", name_of(condition.type()),
         to_string(condition.shape()));
  }
  return reshape(condition, {});
}

Values branch(Value condition, std::shared_ptr<Graph> if_true, std::shared_ptr<Graph> if_false,
              const Values& arguments) {
  check_alike("the arguments of a branch", arguments, values_of(if_true->inputs));
  check_alike("the arguments of a branch", arguments, values_of(if_false->inputs));
  check_alike("the results of the two branches", values_of(if_true->outputs),
              values_of(if_false->outputs));
  std::vector<TensorType> types;
  for (const auto& [name, value] : if_true->outputs) types.push_back({value.type(), value.shape()});
  Values inputs = arguments;
  inputs.insert(inputs.begin(), as_condition(condition));
  return emit_all(std::make_shared<Branch>(std::move(if_true), std::move(if_false)), inputs, types);
}

Values loop(int64_t trip_count, Value condition, std::shared_ptr<Graph> body, const Values& carried,
            const Values& fixed) {
  Values inputs = carried;
  inputs.append_range(fixed);
  const Values results = values_of(body->outputs);
  if (body->inputs.empty() || results.size() <= carried.size())
    fail("the loop's body has too few inputs or outputs");
  check_alike("the arguments of a loop", inputs, part_of(values_of(body->inputs), 1));
  check_alike("a loop's values before and after an iteration", carried,
              part_of(results, 1, carried.size()));
  as_condition(results[0]);

  trip_count = std::max<int64_t>(trip_count, 0);
  std::vector<TensorType> types;
  for (size_t i = 1; i < results.size(); ++i) {
    types.push_back({results[i].type(), results[i].shape()});
    if (i > carried.size()) types.back().shape.insert(types.back().shape.begin(), trip_count);
  }
  inputs.insert(inputs.begin(), as_condition(condition));
  if (trip_count == 0) inputs[0] = scalar_like(condition, 0);
  return emit_all(std::make_shared<Loop>(trip_count, std::move(body), carried.size()), inputs,
                  types);
}

std::string Branch::describe() const {
  return fmt::format("branch {} {}", fingerprint(*if_true), fingerprint(*if_false));
}

Values Branch::apply(const Values& inputs) const {
  return branch(inputs[0], if_true, if_false, part_of(inputs, 1));
}

void Branch::lower(Lowering& lowering, Node& node) const {
  const std::vector<View> arguments = views_of(lowering, part_of(node.inputs, 1));
  std::vector<View> results;
  for (const Value output : node.all_outputs()) results.push_back(lowering.allocate_dense(output));
  const size_t to_false = lowering.emit_jump(lowering.view(node.inputs[0]));
  lowering.lower_body(*if_true, arguments, results);
  const size_t to_end = lowering.emit_jump();
  lowering.step(to_false).destination = lowering.step_count();
  lowering.lower_body(*if_false, arguments, results);
  lowering.step(to_end).destination = lowering.step_count();
}

std::string Loop::describe() const {
  return fmt::format("loop trips={} carried={} {}", trip_count, carried_count, fingerprint(*body));
}

Values Loop::apply(const Values& inputs) const {
  return loop(trip_count, inputs[0], body, part_of(inputs, 1, carried_count),
              part_of(inputs, 1 + carried_count));
}

void Loop::lower(Lowering& lowering, Node& node) const {
  const auto zeros_like = [&](const View& view) {
    return lowering.view(filled(*node.graph, view.type, view.shape, 0));
  };
  const View iteration = lowering.temporary(DataType::int64, {});
  const View continues = lowering.temporary(DataType::boolean, {});
  lowering.copy(zeros_like(iteration), iteration);
  lowering.copy(lowering.view(node.inputs[0]), continues);

  // The outputs hold what is carried, and the body writes its results beside them.
  std::vector<View> arguments = views_of(lowering, node.inputs);
  arguments[0] = iteration;
  // Otherwise a gather in the body would rearrange a whole transposed input at every iteration.
  for (size_t i = 1 + carried_count; i < arguments.size(); ++i) {
    arguments[i] = lowering.dense(node.inputs[i]);
  }
  std::vector<View> outputs;
  for (const Value output : node.all_outputs()) {
    const View view = lowering.allocate_dense(output);
    outputs.push_back(view);
    const size_t argument = outputs.size();
    lowering.copy(
        argument <= carried_count ? std::exchange(arguments[argument], view) : zeros_like(view),
        view);
  }
  std::vector<View> results;
  for (const auto& [name, value] : body->outputs)
    results.push_back(lowering.temporary(value.type(), value.shape()));

  const size_t top = lowering.emit_jump(continues);
  lowering.lower_body(*body, arguments, results);
  for (size_t i = 0; i < outputs.size(); ++i) {
    i < carried_count ? lowering.copy(results[i + 1], outputs[i])
                      : emit_scatter(lowering, outputs[i], iteration, results[i + 1]);
  }
  Graph counter;
  build_counter(counter, trip_count, results[0].shape);
  lowering.lower_body(counter, {iteration, results[0]}, {iteration, continues});
  lowering.step(lowering.emit_jump()).destination = top;
  lowering.step(top).destination = lowering.step_count();
}

}  // namespace runnel::ops
