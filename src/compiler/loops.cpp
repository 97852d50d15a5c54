// Loop and Scan. Unrolling comes first, because it folds the counters away and shows the passes a
// recurrent cell that they can recognise.
#include <algorithm>

#include "compiler/control_flow.h"
#include "compiler/trip_count.h"
#include "graph/limits.h"
#include "ops/core/control.h"
#include "ops/onnx/compose.h"

namespace runnel {
namespace {

/// A loop that would unroll to more nodes than this stays a loop if it can: the graph would take
/// about a second to build and hundreds of megabytes to hold.
constexpr int64_t unroll_budget = 200'000;
/// The first iterations also build the constants, so the cost of one is judged after a few.
constexpr int64_t sample_iterations = 8;

/// What Loop and Scan have in common.
struct Repetition {
  const SourceGraph& body;
  /// A Loop's body also takes the iteration and the condition first, and gives the next condition.
  bool is_loop = false;
  int64_t most_trips = INT64_MAX;
  /// Null if the body's condition is ignored.
  Value condition;
  onnx::Operands carried;
  /// Iteration i takes row i of each.
  onnx::Operands scanned;
  bool wants_scan_outputs = true;

  size_t first_carried_input() const { return is_loop ? 2 : 0; }
  size_t first_carried_output() const { return is_loop ? 1 : 0; }
  size_t first_scan_output() const { return first_carried_output() + carried.size(); }
};

void check_body(const Repetition& loop, const onnx::Call& call) {
  const size_t inputs = loop.first_carried_input() + loop.carried.size() + loop.scanned.size();
  const size_t outputs =
      loop.first_carried_output() + std::max(loop.carried.size(), call.output_count());
  if (loop.body.inputs.size() != inputs || loop.body.outputs.size() < outputs) {
    fail("the body has {} inputs and {} outputs, but needs {} and {}", loop.body.inputs.size(),
         loop.body.outputs.size(), inputs, outputs);
  }
}

onnx::Operand with_tensor(onnx::Operand operand, Value tensor) {
  operand.tensor = tensor;
  return operand;
}

onnx::Operands run_iteration(const Repetition& loop, Scope& scope, Value iteration,
                             const onnx::Operands& carried, const onnx::Operands& scanned) {
  auto input = loop.body.inputs.begin();
  if (loop.is_loop) {
    for (Value scalar : {iteration, ops::filled(scope.graph(), DataType::boolean, {}, 1)}) {
      // Some exporters declare these as vectors of one element.
      scope.bind(input->name, input->shape.size() == 1 ? ops::reshape(scalar, {1}) : scalar);
      ++input;
    }
  }
  for (const onnx::Operand& operand : carried) scope.bind(input++->name, operand);
  for (const onnx::Operand& rows : scanned) {
    scope.bind(input++->name, with_tensor(rows, ops::gather(rows.tensor, iteration, 0)));
  }
  onnx::Operands outputs = scope.run();
  for (size_t index = loop.first_scan_output(); index < outputs.size(); ++index) {
    if (!outputs[index].tensor)
      fail("scan output \"{}\" is not a tensor", loop.body.outputs[index].name);
  }
  return outputs;
}

/// Whether the body hands a value on untouched, as Keras does with its weights. The carried values
/// count from 0, and a Loop's condition is -1.
bool is_invariant(const Repetition& loop, ptrdiff_t index) {
  std::string_view name = loop.body.outputs[loop.first_carried_output() + index].name;
  for (auto node = loop.body.nodes.rbegin(); node != loop.body.nodes.rend(); ++node) {
    if (node->op == "Identity" && node->inputs.size() == 1 &&
        std::ranges::count(node->outputs, name)) {
      name = node->inputs[0];
    }
  }
  return name == loop.body.inputs[loop.first_carried_input() + index].name;
}

/// The loop as one run-time step.
class RolledLoop {
 public:
  RolledLoop(const Repetition& loop, const Scope& scope)
      : loop_(loop), scope_(scope), body_(scope, loop.body) {
    const Value iteration = body_.add_varying(DataType::int64, {});
    onnx::Operands carried = loop.carried, scanned;
    for (size_t index = 0; index < carried.size(); ++index) {
      if (is_invariant(loop, index)) continue;
      const Value first = carried[index].tensor;
      if (!first) unsupported("a sequence cannot be carried by a loop that is decided at run time");
      varying_.push_back(index);
      initial_.push_back(first);
      carried[index].tensor = body_.add_varying(first.type(), first.shape());
    }
    for (size_t index = 0; index < carried.size(); ++index) {
      if (!std::ranges::binary_search(varying_, index)) carried[index] = body_.pass(carried[index]);
    }
    for (const onnx::Operand& rows : loop.scanned) scanned.push_back(body_.pass(rows));
    body_.capture(captured_names(loop.body));
    outputs_ = run_iteration(loop, body_.scope(), iteration, carried, scanned);
  }

  /// The results if the body never runs: it is built only for the shapes of its scan outputs.
  onnx::Operands skipped() const {
    onnx::Operands results = loop_.carried;
    for (const onnx::Operand& row : scan_outputs()) {
      Shape shape = row.tensor.shape();
      shape.insert(shape.begin(), 0);
      results.push_back(with_tensor(row, ops::filled(scope_.graph(), row.tensor.type(), shape, 0)));
    }
    return results;
  }

  onnx::Operands results() {
    add_outputs();
    const Value condition = loop_.condition ? loop_.condition : always(scope_.graph());
    const Values values =
        ops::loop(trip_count(condition), condition, body_.graph(), initial_, body_.fixed());
    auto value = values.begin();
    onnx::Operands results = loop_.carried;
    for (size_t index : varying_) results[index].tensor = *value++;
    for (const onnx::Operand& row : scan_outputs()) results.push_back(with_tensor(row, *value++));
    return results;
  }

 private:
  static Value always(Graph& graph) { return ops::filled(graph, DataType::boolean, {}, 1); }

  std::span<const onnx::Operand> scan_outputs() const {
    return std::span(outputs_).subspan(loop_.wants_scan_outputs ? loop_.first_scan_output()
                                                                : outputs_.size());
  }

  void add_outputs() {
    body_.add_output(loop_.condition ? as_condition(outputs_[0]) : always(*body_.graph()));
    for (size_t index : varying_) {
      const onnx::Operand& next = outputs_[loop_.first_carried_output() + index];
      body_.add_output(next);
      if (const Shape& first = loop_.carried[index].tensor.shape(); next.tensor.shape() != first) {
        unsupported(
            "a carried value changes shape from {} to {} in a loop that is decided at run time",
            to_string(first), to_string(next.tensor.shape()));
      }
    }
    for (const onnx::Operand& row : scan_outputs()) body_.add_output(row);
  }

  int64_t trip_count(Value condition) const {
    const int64_t most = std::min(loop_.most_trips, limits::trip_count + 1);
    std::optional<int64_t> exact;
    if (condition.is_constant()) {
      exact = constant_trip_count(*body_.graph(), initial_, most, scope_.graph());
    }
    if (!exact && !scan_outputs().empty()) {
      unsupported("the length of its scan outputs depends on run-time data");
    }
    if (exact > limits::trip_count) {
      fail("its trip count passes the limit of {}", limits::trip_count);
    }
    if (!exact && most > limits::trip_count) {
      unsupported("it needs a trip count of at most {}", limits::trip_count);
    }
    return exact.value_or(most);
  }

  const Repetition& loop_;
  const Scope& scope_;
  RuntimeBody body_;
  /// The carried values that the body changes: their positions, and what they start as.
  std::vector<size_t> varying_;
  Values initial_;
  onnx::Operands outputs_;
};

/// Gives the carried values after the last iteration, then each scan output stacked along axis 0.
onnx::Operands repeat(const Repetition& loop, const Scope& scope) {
  Graph& graph = scope.graph();
  const auto spent = [&] {
    return scope.shared().work() + static_cast<int64_t>(graph.node_count());
  };
  const int64_t spent_before = spent();
  // A trip count past the limit only says that the condition ends the loop.
  const int64_t expected_trips = loop.most_trips > limits::trip_count ? 0 : loop.most_trips;
  bool has_tried_rolling = false;

  Scope body = scope.nested(loop.body);
  onnx::Operands carried = loop.carried, outputs;
  std::vector<Values> rows(loop.body.outputs.size() - loop.first_scan_output());
  Value condition = loop.condition;
  for (int64_t trip = 0; trip < loop.most_trips; ++trip) {
    if (condition && !condition.is_constant()) {
      scope.ask_to_settle(condition);
      return RolledLoop(loop, scope).results();
    }
    if (condition && !holds(condition)) break;
    // `spent` counts source nodes and primitives, which are about as many.
    const int64_t so_far = (spent() - spent_before) / 2;
    const bool is_sampled = trip >= sample_iterations || so_far > unroll_budget / sample_iterations;
    const int64_t expected = is_sampled ? so_far * std::max(trip, expected_trips) / trip : 0;
    if (expected > unroll_budget && !has_tried_rolling) {
      has_tried_rolling = true;
      try {
        return RolledLoop(loop, scope).results();
      } catch (const UnsupportedError&) {
        // Unrolling can do more, but is worth going on with only when the end is in sight.
        if (expected_trips == 0) throw;
        if (expected > limits::expanded_nodes && (!loop.condition || is_invariant(loop, -1))) {
          fail("its {} iterations would expand to more than the limit of {} nodes", expected_trips,
               limits::expanded_nodes);
        }
      }
    }
    scope.shared().count_work(graph);
    outputs =
        run_iteration(loop, body, onnx::integer_table(graph, {}, {trip}), carried, loop.scanned);
    if (condition) condition = as_condition(outputs[0]);
    std::copy_n(outputs.begin() + loop.first_carried_output(), carried.size(), carried.begin());
    for (size_t index = 0; index < rows.size(); ++index) {
      rows[index].push_back(outputs[loop.first_scan_output() + index].tensor);
    }
  }

  if (!loop.wants_scan_outputs || rows.empty()) return carried;
  if (rows[0].empty()) return RolledLoop(loop, scope).skipped();
  for (size_t index = 0; index < rows.size(); ++index) {
    carried.push_back(with_tensor(outputs[loop.first_scan_output() + index],
                                  ops::stack(std::move(rows[index]), 0)));
  }
  return carried;
}

/// One entry for each of `count` scanned tensors, 0 by default.
std::vector<int64_t> scan_attribute(const onnx::Call& call, std::string_view name, size_t count) {
  const auto list = call.attribute(name, std::vector<int64_t>(count));
  if (list.size() != count)
    fail("attribute \"{}\" has {} elements, but needs {}", name, list.size(), count);
  return list;
}

/// `inputs` are the states, then the tensors to scan.
onnx::Operands scan(const onnx::Call& call, const Scope& scope, const onnx::Operands& inputs) {
  const int64_t scanned_count = call.attribute<int64_t>("num_scan_inputs");
  if (scanned_count < 1 || scanned_count > std::ssize(inputs)) {
    fail("num_scan_inputs is {}, but it has {} inputs", scanned_count, inputs.size());
  }
  Repetition loop{.body = call.body("body"),
                  .carried = {inputs.begin(), inputs.end() - scanned_count},
                  .scanned = {inputs.end() - scanned_count, inputs.end()}};
  check_body(loop, call);
  const auto axes = scan_attribute(call, "scan_input_axes", scanned_count);
  const auto is_reversed = scan_attribute(
      call, call.opset() < 9 ? "directions" : "scan_input_directions", scanned_count);
  for (int64_t index = 0; index < scanned_count; ++index) {
    Value& rows = loop.scanned[index].tensor;
    rows = ops::move_axis(rows, onnx::resolve_axis(axes[index], rows.rank()), 0);
    if (is_reversed[index]) rows = ops::reverse(rows, 0);
    if (index > 0 && rows.dim(0) != loop.most_trips) {
      fail("its scan inputs have different lengths, {} and {}", loop.most_trips, rows.dim(0));
    }
    loop.most_trips = rows.dim(0);
  }

  onnx::Operands results = repeat(loop, scope);
  const size_t stacked_count = results.size() - loop.carried.size();
  const auto output_axes = scan_attribute(call, "scan_output_axes", stacked_count);
  const auto is_prepended = scan_attribute(call, "scan_output_directions", stacked_count);
  for (size_t index = 0; index < stacked_count; ++index) {
    Value& rows = results[loop.carried.size() + index].tensor;
    if (is_prepended[index]) rows = ops::reverse(rows, 0);
    rows = ops::move_axis(rows, 0, onnx::resolve_axis(output_axes[index], rows.rank()));
  }
  return results;
}

/// In opset 8 every tensor has a batch axis first, and each member is scanned on its own.
onnx::Operands scan_batch(const onnx::Call& call, const Scope& scope) {
  if (call.has_input(0))
    unsupported("sequence_lens is not supported; export with opset 9 or later");
  const int64_t batch = call.input_of_rank(1, 1).dim(0);
  if (batch == 0) unsupported("an empty batch is not supported in opset 8");
  onnx::Operands results;
  std::vector<Values> members;
  for (int64_t member = 0; member < batch; ++member) {
    scope.shared().count_work(scope.graph());
    onnx::Operands inputs;
    for (size_t index = 1; index < call.input_count(); ++index) {
      inputs.push_back(with_tensor(call.operand(index), ops::take(call.input(index), 0, member)));
    }
    results = scan(call, scope, inputs);
    members.resize(results.size());
    for (size_t index = 0; index < results.size(); ++index) {
      if (!results[index].tensor) fail("its body must give tensors");
      members[index].push_back(results[index].tensor);
    }
  }
  for (size_t index = 0; index < results.size(); ++index) {
    results[index].tensor = ops::stack(std::move(members[index]), 0);
  }
  return results;
}

}  // namespace

onnx::Operands expand_loop(const onnx::Call& call, const Scope& scope) {
  Repetition loop{.body = call.body("body"), .is_loop = true, .wants_scan_outputs = false};
  if (call.has_input(0)) loop.most_trips = std::max<int64_t>(call.constant_integer(0), 0);
  if (call.has_input(1)) loop.condition = as_condition(call.operand(1));
  if (!call.has_input(0) && !call.has_input(1))
    fail("it has no trip count and no condition, so it never ends");
  for (size_t index = 2; index < call.input_count(); ++index) {
    loop.carried.push_back(call.operand(index));
  }
  for (size_t index = loop.carried.size(); index < call.output_count(); ++index) {
    loop.wants_scan_outputs |= call.wants(index);
  }
  check_body(loop, call);
  return repeat(loop, scope);
}

onnx::Operands expand_scan(const onnx::Call& call, const Scope& scope) {
  if (call.opset() < 9) return scan_batch(call, scope);
  onnx::Operands inputs;
  for (size_t index = 0; index < call.input_count(); ++index) {
    inputs.push_back(with_tensor(call.operand(index), call.input(index)));
  }
  return scan(call, scope, inputs);
}

}  // namespace runnel
