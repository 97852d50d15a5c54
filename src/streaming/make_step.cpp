#include "streaming/make_step.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <unordered_map>

#include "graph/fail.h"
#include "ops/core/constant.h"

namespace runnel::streaming {
namespace {

/// The first length is past most receptive fields in frames, and the last past those in samples.
constexpr int64_t shortest_trial = 64;
constexpr int64_t trial_growth = 16;
constexpr int trial_count = 4;

/// At least `count`. Two lengths this far apart differ in their remainder by any likely divisor.
int64_t without_small_factors(int64_t count) {
  constexpr int64_t small_primes = int64_t{2} * 3 * 5 * 7 * 11 * 13;
  while (std::gcd(count, small_primes) != 1) ++count;
  return count;
}

bool are_equal_constants(Value first, Value second) {
  if (!first.is_constant() || !second.is_constant()) return false;
  return (first.node().recipe == second.node().recipe && first.index() == second.index()) ||
         digest_of(ops::evaluate(first)) == digest_of(ops::evaluate(second));
}

/// The first node of one step that the other does not have in the same place. Null if there is
/// none.
const Node* first_difference(const Graph& first, const Graph& second) {
  std::unordered_map<int, Value> twins;
  const auto are_twins = [&](Value one, Value other) {
    if (!one || !other) return one == other;
    if (one.type() != other.type() || one.shape() != other.shape()) return false;
    return one.is_constant() ? are_equal_constants(one, other) : twins[one.id()] == other;
  };
  for (size_t i = 0; i < std::min(first.inputs.size(), second.inputs.size()); ++i) {
    twins[first.inputs[i].value.id()] = second.inputs[i].value;
  }
  const std::vector<Node*> nodes = first.live_nodes(), others = second.live_nodes();
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (i == others.size() || nodes[i]->op->describe() != others[i]->op->describe() ||
        !std::ranges::equal(nodes[i]->inputs, others[i]->inputs, are_twins)) {
      return nodes[i];
    }
    for (const Value output : nodes[i]->all_outputs()) {
      twins[output.id()] = others[i]->output(output.index());
    }
  }
  for (size_t i = 0; i < first.outputs.size(); ++i) {
    const Value output = first.outputs[i].value;
    if (i == second.outputs.size() || !are_twins(output, second.outputs[i].value))
      return &output.node();
  }
  return nullptr;
}

/// False when a slice of the last frames that covers a whole fixed length is an excerpt at others.
bool keeps_time_axes(const StepGraph& general, const StepGraph& fixed) {
  return std::ranges::all_of(fixed.timing.outputs, [&](const auto& output) {
    return !output.second.axis ||
           general.timing.outputs.at(output.first).axis == output.second.axis;
  });
}

class StepMaker {
 public:
  StepMaker(const OfflineModel& model, int64_t chunk, bool has_rings)
      : model_(model), chunk_(chunk), request_{.has_rings = has_rings} {
    for (const auto& [name, length] : model.lengths) {
      if (length < 1) fail("input \"{}\" has no frames along its stream axis", name);
      stated_ = std::min(stated_.value_or(length), length);
    }
    for (const auto& [name, axis] : model.axes) {
      const int64_t length =
          model.lengths.contains(name) ? model.lengths.at(name) : stated_.value_or(1);
      if (length % stated_.value_or(1) != 0) {
        fail("input \"{}\" has {} frames, which is no multiple of the {} of another streamed input",
             name, length, *stated_);
      }
      request_.inputs[name] = {axis, element_count(Shape{chunk, length / stated_.value_or(1)})};
    }
  }

  StepGraph make() {
    if (model_.has_fixed_length && *stated_ > 1) {
      if (auto step = attempt([&] { return converted(graph_at(*stated_), false); })) {
        // Its constants may suit no other length. If they do, a long one shows more of its
        // structure.
        auto general = at_long_lengths(0, 1);
        return std::move(general && keeps_time_axes(*general, *step) ? *general : *step);
      }
    }
    const std::optional<std::string> at_fixed_length = refusal_;
    // A stream sees whole chunks, and some padding depends on the length's remainder.
    if (auto step = at_long_lengths(0, trial_count)) return std::move(*step);
    if (!refusal_ && stated_ && *stated_ % chunk_ != 0) {
      if (auto step = at_long_lengths(*stated_ % chunk_, trial_count)) return std::move(*step);
    }
    if (const auto& reason = at_fixed_length ? at_fixed_length : refusal_) fail("{}", *reason);
    fail("cannot stream, because the model does not run on a longer input of whole chunks: {}",
         failure_);
  }

 private:
  /// Thrown for a length that the offline model does not take.
  struct UnsuitableLength {};

  std::unique_ptr<Graph> graph_at(int64_t length) {
    Lengths lengths;
    for (const auto& [name, input] : request_.inputs)
      lengths[name] = length * (input.frames / chunk_);
    try {
      std::unique_ptr<Graph> graph = model_.graph_at(lengths);
      has_specialised_ = true;
      return graph;
    } catch (const Error& error) {
      // What is unsupported only at a longer length, such as a loop too long to unroll, is not
      // news.
      if (!has_specialised_ && dynamic_cast<const UnsupportedError*>(&error) != nullptr) throw;
      if (failure_.empty()) failure_ = error.what();
      throw UnsuitableLength{};
    }
  }

  StepGraph converted(std::unique_ptr<Graph> graph, bool is_long) {
    request_.is_long = is_long;
    StreamTiming timing = convert(*graph, request_);
    return {std::move(graph), std::move(timing)};
  }

  template <class Make>
  std::optional<StepGraph> attempt(Make make) {
    try {
      return make();
    } catch (const UnsuitableLength&) {
      return {};
    } catch (const UnsupportedError&) {
      throw;
    } catch (const Error& error) {
      refusal_ = error.what();
      return {};
    }
  }

  StepGraph agreed(int64_t length, int64_t longer) {
    StepGraph step = converted(graph_at(length), true);
    const StepGraph other = converted(graph_at(longer), true);
    const Node* node = first_difference(*step.graph, *other.graph);
    for (const auto& [name, value] : step.graph->outputs) {
      const auto timing = step.timing.outputs.find(name);
      if (node == nullptr && timing != step.timing.outputs.end() &&
          timing->second != other.timing.outputs.at(name)) {
        node = &value.node();
      }
    }
    if (node == nullptr) return step;
    refuse(request_, node->origin ? *node->origin : Origin{step.graph->outputs[0].name, "output"},
           "depends on the length of the whole signal");
  }

  std::optional<StepGraph> at_long_lengths(int64_t remainder, int trials) {
    int64_t chunks = divide_up(std::max(shortest_trial, 2 * stated_.value_or(0)), 2 * chunk_) * 2;
    std::optional<std::string> previous;
    for (int trial = 0; trial < trials; ++trial, chunks *= trial_growth) {
      refusal_.reset();
      const int64_t length = chunks * chunk_ + remainder;
      if (auto step = attempt([&] {
            return agreed(length, length + without_small_factors(chunks / 2) * chunk_);
          })) {
        return step;
      }
      // A refusal that a longer signal does not change is not one of length.
      if (!refusal_) refusal_ = previous;
      if (refusal_ && refusal_ == previous) break;
      previous = refusal_;
    }
    return {};
  }

  const OfflineModel& model_;
  int64_t chunk_;
  Request request_;
  /// The shortest input's.
  std::optional<int64_t> stated_;
  /// The latest reason that a graph could not be converted, and the first that one was not made.
  std::optional<std::string> refusal_;
  std::string failure_;
  bool has_specialised_ = false;
};

}  // namespace

StepGraph make_step(const OfflineModel& model, int64_t chunk, bool has_rings) {
  return StepMaker(model, chunk, has_rings).make();
}

}  // namespace runnel::streaming
