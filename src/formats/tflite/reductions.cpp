// Operators that combine the elements along an axis.
#include <set>

#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

constexpr int reducer_options = 27;

/// Unlike ONNX, TFLite lets an axis be listed twice.
Name distinct_axes(Call& call) {
  const std::optional<Shape> listed = call.known_integers(1);
  if (!listed) return call.integer_list(1);
  const int rank = call.input(0).rank();
  std::set<int64_t> axes;
  for (const int64_t axis : *listed) axes.insert(axis < 0 && axis >= -rank ? axis + rank : axis);
  return call.graph.integers({axes.begin(), axes.end()});
}

Name reduced(Call& call, std::string_view op, const Name& x) {
  enum Field { keeps_axes };
  return call.graph.add(
      op, {x, distinct_axes(call)},
      {{"keepdims", int64_t{call.options.flag(keeps_axes)}}, {"noop_with_empty_axes", 1}});
}

template <OnnxName op>
Names reduce_real(Call& call) {
  return {call.quantised(reduced(call, op.text, call.real(0)))};
}

template <OnnxName op>
Names reduce_stored(Call& call) {
  return {reduced(call, op.text, call.stored_like_output(0))};
}

template <OnnxName op>
Names position_of_extreme(Call& call) {
  const Name position = call.graph.add(op.text, {call.stored(0)},
                                       {{"axis", call.constant_integer(1)}, {"keepdims", 0}});
  return {call.graph.cast(position, call.output().type())};
}

Names running_sum(Call& call) {
  enum Field { is_exclusive, is_reversed };
  return {call.quantised(call.graph.add("CumSum", {call.real(0), call.stored(1)},
                                        {{"exclusive", int64_t{call.options.flag(is_exclusive)}},
                                         {"reverse", int64_t{call.options.flag(is_reversed)}}}))};
}

Names largest(Call& call) {
  const Names best = call.graph.add_with_outputs(2, "TopK", {call.stored(0), call.integer_list(1)});
  return {best[0], call.graph.cast(best[1], call.output(1).type())};
}

Names softmax(Call& call) {
  enum Field { beta };
  const auto factor = call.options.scalar<float>(beta);
  Name x = call.real(0);
  if (factor != 1) x = call.graph.add("Mul", {x, call.graph.number(factor)});
  return {call.quantised(call.graph.add("Softmax", {x}))};
}

Names log_softmax(Call& call) {
  return {call.quantised(call.graph.add("LogSoftmax", {call.real(0)}))};
}

Names unit_length(Call& call) {
  enum Field { activation };
  constexpr double least_length = 1e-6;
  GraphBuilder& graph = call.graph;
  const Name x = call.real(0);
  const Name length = graph.add("ReduceL2", {x, graph.integers({-1})});
  const Name y = graph.add("Div", {x, graph.add("Max", {length, graph.number(least_length)})});
  return {call.quantised(call.activated(y, activation))};
}

constexpr Operator reduction_table[] = {
    {"ARG_MAX", position_of_extreme<"ArgMax">},
    {"ARG_MIN", position_of_extreme<"ArgMin">},
    {"CUMSUM", running_sum, 102},
    {"L2_NORMALIZATION", unit_length, 12},
    {"LOG_SOFTMAX", log_softmax},
    {"MEAN", reduce_real<"ReduceMean">, reducer_options},
    {"REDUCE_ALL", reduce_stored<"ReduceMin">, reducer_options},
    {"REDUCE_ANY", reduce_stored<"ReduceMax">, reducer_options},
    {"REDUCE_MAX", reduce_stored<"ReduceMax">, reducer_options},
    {"REDUCE_MIN", reduce_stored<"ReduceMin">, reducer_options},
    {"REDUCE_PROD", reduce_real<"ReduceProd">, reducer_options},
    {"SOFTMAX", softmax, 9},
    {"SUM", reduce_real<"ReduceSum">, reducer_options},
    {"TOPK_V2", largest},
};

}  // namespace

Operators reduction_operators() { return reduction_table; }

}  // namespace runnel::tflite
