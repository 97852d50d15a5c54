#include "streaming/convert.h"

#include <algorithm>
#include <optional>
#include <typeindex>
#include <unordered_set>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/normalise.h"
#include "ops/core/product.h"
#include "ops/core/quantise.h"
#include "ops/core/recurrent.h"
#include "ops/core/reduce.h"
#include "ops/core/user_function.h"
#include "streaming/rules.h"
#include "streaming/state_names.h"

namespace runnel::streaming {
namespace {

using Rule = Results (*)(Conversion&, Node&);

/// Each is a whole copy of the step, in every step.
constexpr int64_t max_steps_ahead = 64;

Rule rule_for(const Op& op) {
  static const std::unordered_map<std::type_index, Rule> rules = {
      {typeid(ops::Broadcast), stream_broadcast},
      {typeid(ops::CallFunction), stream_function},
      {typeid(ops::Cast), stream_elementwise},
      {typeid(ops::Concat), stream_concat},
      {typeid(ops::CumulativeSum), stream_cumulative_sum},
      {typeid(ops::Dequantise), stream_elementwise},
      {typeid(ops::Gather), stream_gather},
      {typeid(ops::Map), stream_elementwise},
      {typeid(ops::Normalise), stream_normalise},
      {typeid(ops::Product), stream_product},
      {typeid(ops::Quantise), stream_elementwise},
      {typeid(ops::Recurrent), stream_recurrent},
      {typeid(ops::Reduce), stream_reduce},
      {typeid(ops::Reshape), stream_reshape},
      {typeid(ops::Scatter), stream_scatter},
      {typeid(ops::Slice), stream_slice},
      {typeid(ops::TopK), stream_top_k},
      {typeid(ops::Transpose), stream_transpose},
      {typeid(ops::Unfold), stream_unfold},
  };
  const auto found = rules.find(typeid(op));
  if (found == rules.end()) fail("runs a branch or a loop on the whole signal");
  return found->second;
}

/// A node that reads no signal stays as it is. Empty if it reads no excerpt either.
Results without_signals(const Conversion& conversion, Node& node) {
  std::optional<Excerpt> latest;
  Values inputs = node.inputs;
  for (Value& input : inputs) {
    const Streamed streamed = conversion.of(input);
    const auto* excerpt = std::get_if<Excerpt>(&streamed);
    if (excerpt == nullptr) continue;
    if (latest && latest->is_of_end != excerpt->is_of_end) {
      fail(
          "combines frames from both ends of the signal, as a loop over time does that is not an "
          "RNN, GRU or LSTM");
    }
    if (!latest || latest->step < excerpt->step) latest = *excerpt;
    input = excerpt->value;
  }
  Results results;
  if (!latest) return results;
  for (const Value value : node.op->apply(inputs)) {
    results.emplace_back(Excerpt{value, latest->is_of_end, latest->step});
  }
  return results;
}

/// One pass over the offline graph. It leaves the offline nodes intact, so it can be repeated.
class Converter {
 public:
  Converter(Graph& graph, const Request& request)
      : graph_(graph),
        request_(request),
        inputs_(graph.inputs),
        outputs_(graph.outputs),
        nodes_(graph.live_nodes()) {
    for (const Node* node : nodes_) {
      for (const Value input : node->inputs) {
        if (input) used_.insert(input.id());
      }
    }
    for (const NamedValue& output : outputs_) used_.insert(output.value.id());
  }

  /// What the outputs of the last pass turned out to need.
  StepForm needed_form() const {
    return {timing_.flush_steps > 0 || steps_ahead_ > 0, request_.has_rings && steps_ahead_ == 0};
  }

  StreamTiming run(StepForm form) {
    Conversion conversion{
        {graph_, form}, request_.is_long, [&](Value value) { return used_.contains(value.id()); }};
    add_inputs(conversion);
    for (Node* node : nodes_) at(node->origin, [&] { convert_node(conversion, *node); });
    timing_ = {};
    steps_ahead_ = 0;
    graph_.outputs.clear();
    for (const NamedValue& output : outputs_) {
      const auto& origin = output.value.node().origin;
      at(origin ? origin : std::make_shared<const Origin>(Origin{output.name, "output"}),
         [&] { add_output(conversion, output); });
    }
    if (steps_ahead_ > 0 && !form.has_rings) look_ahead(conversion);
    conversion.state.finish();
    return timing_;
  }

 private:
  template <class Work>
  void at(std::shared_ptr<const Origin> origin, Work work) {
    graph_.origin = origin;
    try {
      work();
    } catch (const Error& error) {
      refuse(request_, *origin, error.what());
    }
  }

  void add_inputs(Conversion& conversion) {
    graph_.inputs.clear();
    graph_.origin = nullptr;
    for (const auto& [name, value] : inputs_) {
      const auto streamed = request_.inputs.find(name);
      if (streamed == request_.inputs.end()) {
        graph_.inputs.push_back({name, value});
        continue;
      }
      const auto [axis, frames] = streamed->second;
      const Value chunk =
          graph_.add_input(name, value.type(), with_size(value.shape(), axis, frames));
      conversion.streamed[value.id()] = Signal{chunk, axis};
    }
  }

  static void convert_node(Conversion& conversion, Node& node) {
    const Results results = time_axis(conversion, node) == no_time
                                ? without_signals(conversion, node)
                                : rule_for(*node.op)(conversion, node);
    for (int i = 0; i < std::ssize(results); ++i)
      conversion.streamed[node.output(i).id()] = results[i];
  }

  void add_output(Conversion& conversion, const NamedValue& output) {
    const Streamed streamed = conversion.of(output.value);
    Value value = output.value;
    if (output.name.starts_with(watched_prefix)) {
      // As the step computes it, so that watching changes neither the timing nor the state.
      if (const auto* excerpt = std::get_if<Excerpt>(&streamed)) value = excerpt->value;
      if (const auto* signal = std::get_if<Signal>(&streamed)) value = signal->frames;
      graph_.outputs.push_back({output.name, value});
      return;
    }
    Timing& timing = timing_.outputs[output.name];
    if (const auto* excerpt = std::get_if<Excerpt>(&streamed)) {
      if (!excerpt->is_of_end)
        fail("gives an output that depends only on the signal's first frames");
      if (excerpt->step > max_steps_ahead) {
        fail("gives an output with no time axis that looks {} steps ahead; choose a larger chunk",
             excerpt->step);
      }
      steps_ahead_ = std::max(steps_ahead_, excerpt->step);
      value = excerpt->value;
    } else if (const auto* signal = std::get_if<Signal>(&streamed)) {
      if (signal->stacked > 1) fail("gives an output in which time is merged with an outer axis");
      // A frame that a crop would remove if the signal ended now has to wait.
      const int64_t delay = std::max({signal->least_delay(), -signal->surplus, int64_t{0}});
      const Signal ready = aligned(conversion.state, *signal, delay);
      timing = {ready.axis, delay, ready.rate(), ready.owed()};
      timing_.flush_steps = std::max(timing_.flush_steps, divide_up(ready.owed(), ready.rate()));
      value = ready.frames;
    }
    graph_.outputs.push_back({output.name, value});
  }

  /// An output with no time axis is the offline result for the frames so far. If that depends on
  /// padding after them, each step works out the flush that would follow, and keeps nothing of it.
  void look_ahead(Conversion& conversion) {
    const Values flushed = conversion.state.after_flush(values_of(graph_.outputs), steps_ahead_);
    for (size_t i = 0; i < outputs_.size(); ++i) {
      const Streamed streamed = conversion.of(outputs_[i].value);
      const auto* excerpt = std::get_if<Excerpt>(&streamed);
      if (excerpt != nullptr && excerpt->step > 0 && timing_.outputs.contains(outputs_[i].name))
        graph_.outputs[i].value = flushed[i];
    }
  }

  Graph& graph_;
  const Request& request_;
  std::vector<NamedValue> inputs_, outputs_;
  std::vector<Node*> nodes_;
  std::unordered_set<int> used_;
  StreamTiming timing_;
  int64_t steps_ahead_ = 0;
};

}  // namespace

StreamTiming convert(Graph& graph, const Request& request) {
  Converter converter(graph, request);
  const StepForm first_guess{.flushes = false, .has_rings = request.has_rings};
  const StreamTiming timing = converter.run(first_guess);
  return converter.needed_form() == first_guess ? timing : converter.run(converter.needed_form());
}

void refuse(const Request& request, const Origin& node, std::string_view reason) {
  fail("cannot stream along axis {}: node \"{}\" ({}) {}", request.inputs.begin()->second.axis,
       node.name, node.op, reason);
}

}  // namespace runnel::streaming
