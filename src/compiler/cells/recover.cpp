// Links recognised steps into chains, and puts one recurrent node in the place of each.
#include <algorithm>
#include <deque>
#include <unordered_map>

#include "compiler/cells/layer.h"
#include "compiler/passes.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/product.h"
#include "ops/core/recurrent.h"
#include "ops/core/view.h"

namespace runnel {
namespace cells {
namespace {

using kernels::Cell;

struct Link {
  const CellStep* step;
  std::vector<Piece> inputs;
  /// The hidden state that it starts from; missing if that is zero.
  std::optional<Piece> hidden;
};

/// Steps of one layer, each starting from the state that the one before it made.
struct Chain {
  Layer layer;
  std::vector<Link> links;
};

class ChainFinder {
 public:
  ChainFinder(const Graph& graph, const std::vector<Node*>& nodes) : uses_(graph, nodes) {
    for (Node* node : nodes) {
      if (const auto hold = hold_form(node->output())) holders_[hold->taken.id()] = node->output();
    }
    // Every step follows a dense layer, with no convolution between.
    std::vector<bool> follows_dense(graph.value_count());
    for (Node* node : nodes) {
      const auto* product = node->as<ops::Product>();
      const auto follows = [&](Value input) { return input && follows_dense[input.id()]; };
      if (product != nullptr ? product->depth_rank != 1
                             : std::ranges::none_of(node->inputs, follows))
        continue;
      std::fill_n(follows_dense.begin() + node->first_id, node->outputs.size(), true);
      if (auto step = match_step(node->output(), uses_))
        add(steps_.emplace_back(with_mask(std::move(*step))));
    }
  }

  std::vector<Chain>& chains() { return chains_; }

 private:
  struct Predecessor {
    const CellStep* step;
    std::optional<Block> projection;
  };

  /// The step together with the masking of its states, if it has any.
  CellStep with_mask(CellStep step) const {
    const auto holder = holders_.find(step.hidden.id());
    if (holder == holders_.end()) return step;
    const Hold hold = *hold_form(holder->second);
    step.hidden = holder->second;
    step.mask = hold.mask;
    step.held = whole(hold.old);
    const auto cell_holder = step.cell ? holders_.find(step.cell.id()) : holders_.end();
    step.cell = {};
    if (cell_holder == holders_.end()) return step;
    const Hold cell = *hold_form(cell_holder->second);
    const bool holds_previous =
        step.previous ? whole(cell.old) == *step.previous : is_zero(whole(cell.old));
    if (cell.mask == hold.mask && holds_previous) step.cell = cell_holder->second;
    return step;
  }

  const CellStep* step_making(const Piece& piece) const {
    const auto found = by_hidden_.find(piece.source.id());
    return found != by_hidden_.end() && piece == whole(piece.source) ? found->second : nullptr;
  }

  /// The step whose output is `hidden`, or is projected to give it.
  Predecessor predecessor(const CellStep& step, const Piece& hidden) const {
    Predecessor before = {step_making(hidden)};
    if (before.step == nullptr && step.is_lstm() && !step.mask && hidden.is_whole()) {
      const std::optional<Affine> sum = affine_form(hidden);
      if (sum && sum->terms.size() == 1 && sum->others.empty() &&
          std::ranges::count(sum->bias, 0.0F) == hidden.columns) {
        before = {step_making(sum->terms[0].input), sum->terms[0].block};
      }
    }
    const bool fits =
        before.step != nullptr && whole(before.step->hidden).columns == step.hidden.dim(-1) &&
        (!step.is_lstm() || (step.previous && step.previous->source == before.step->cell &&
                             step.previous->is_whole()));
    return fits ? before : Predecessor{};
  }

  /// The readings of a step that could follow an outside state, the likeliest first.
  static std::vector<Reading> readings_of(const CellStep& step) {
    std::vector<Reading> readings;
    for (const Term& term : step.gates[0]->terms) {
      if (auto reading = read_step(step, term.input)) readings.push_back(std::move(*reading));
    }
    // State comes straight from outside, where a signal has usually been through other layers.
    const auto outside = std::ranges::find_if(
        readings, [](const Reading& reading) { return !reading.hidden.source.node().op; });
    if (outside != readings.end()) std::iter_swap(readings.begin(), outside);
    return readings;
  }

  /// `step` as the start of a chain of `layer`.
  static std::optional<Link> first_link(const CellStep& step, const Layer& layer) {
    for (Reading& reading : readings_of(step)) {
      reading.layer.projection = layer.projection;
      if (reading.layer == layer) return Link{&step, reading.inputs, reading.hidden};
    }
    if (auto inputs = read_first_step(step, layer)) return Link{&step, std::move(*inputs)};
    return {};
  }

  bool follow(const CellStep& step, Reading reading) {
    const auto [before, projection] = predecessor(step, reading.hidden);
    if (before == nullptr) return false;
    reading.layer.projection = projection;
    const auto place = chain_of_.find(before);
    if (place == chain_of_.end()) return false;
    Chain& chain = chains_[place->second];
    if (chain.links.size() <= 1) {
      // Only now is it known which of the first step's inputs is its state.
      const std::optional<Link> first = first_link(*before, reading.layer);
      if (!first) return false;
      chain = {reading.layer, {*first}};
    }
    if (chain.links.back().step != before || chain.layer != reading.layer) return false;
    chain.links.push_back({&step, std::move(reading.inputs), reading.hidden});
    chain_of_.emplace(&step, place->second);
    return true;
  }

  void add(const CellStep& step) {
    by_hidden_[step.hidden.id()] = &step;
    const std::vector<Reading> readings = readings_of(step);
    if (std::ranges::any_of(readings,
                            [&](const Reading& reading) { return follow(step, reading); }))
      return;
    chain_of_.emplace(&step, chains_.size());
    Chain& chain = chains_.emplace_back();
    // One step of a plain RNN is just a dense layer.
    const auto square = std::ranges::find(readings, step.hidden.dim(-1),
                                          [](const Reading& r) { return r.hidden.columns; });
    if (square != readings.end() && step.equations.cell != Cell::rnn) {
      chain = {square->layer, {{&step, square->inputs, square->hidden}}};
    }
  }

  UseCounts uses_;
  /// By the id of the value that each takes where its mask is true.
  std::unordered_map<int, Value> holders_;
  std::deque<CellStep> steps_;
  std::unordered_map<int, const CellStep*> by_hidden_;
  std::unordered_map<const CellStep*, size_t> chain_of_;
  std::vector<Chain> chains_;
};

Value constant_vector(Graph& graph, const std::vector<float>& numbers) {
  return graph.add_constant(Tensor::of({std::ssize(numbers)}, numbers));
}

ops::RecurrentInputs layer_inputs(const Layer& layer, std::span<const Link> links) {
  const CellStep& first = *links.front().step;
  Graph& graph = first.hidden.graph();
  const int64_t units = first.hidden.dim(-1);
  const int64_t batch = first.hidden.size() / units;
  const int64_t hidden_size = layer.gates[0].state.columns;
  const auto state = [&](const std::optional<Piece>& piece, int64_t width) {
    return piece ? ops::squeeze(stacked({*piece}), 0)
                 : ops::filled(graph, DataType::float32, {batch, width}, 0);
  };

  Values sequences, input_weights, recurrent_weights;
  for (size_t i = 0; i < links.front().inputs.size(); ++i) {
    std::vector<Piece> steps;
    for (const Link& link : links) steps.push_back(link.inputs[i]);
    sequences.push_back(stacked(steps));
  }
  std::vector<float> bias;
  for (const GateWeights& gate : layer.gates) {
    Values blocks;
    for (const Block& block : gate.inputs) blocks.push_back(block.matrix(units));
    input_weights.push_back(ops::concat(blocks, 1));
    recurrent_weights.push_back(gate.state.matrix(units));
    bias.append_range(gate.bias);
  }
  ops::RecurrentInputs inputs{ops::concat(sequences, 2), ops::concat(input_weights, 0),
                              ops::concat(recurrent_weights, 0), constant_vector(graph, bias),
                              state(links.front().hidden, hidden_size)};
  if (first.is_lstm()) inputs.cell = state(first.previous, units);
  if (layer.is_masked) {
    Values masks;
    for (const Link& link : links) masks.push_back(ops::reshape(link.step->mask, {1, batch}));
    inputs.mask = ops::concat(masks, 0);
  }
  if (!layer.candidate_bias.empty())
    inputs.candidate_bias = constant_vector(graph, layer.candidate_bias);
  if (layer.projection) inputs.projection = layer.projection->matrix(hidden_size);
  return inputs;
}

/// The product that projects a step's output, which the next step of a chain names as its state.
Value projected_output(const std::vector<Node*>& nodes, const CellStep& step, const Chain& chain) {
  const int64_t size =
      step.hidden.size() / step.hidden.dim(-1) * chain.layer.gates[0].state.columns;
  for (Node* node : nodes) {
    const Value value = node->output();
    if (value.size() != size || node->inputs.size() != 2 ||
        node->inputs[1] != chain.layer.projection->weights)
      continue;
    const std::optional<Affine> sum = affine_form(whole(value));
    if (sum && sum->terms.size() == 1 && sum->terms[0].block == chain.layer.projection &&
        sum->terms[0].input == whole(step.hidden)) {
      return value;
    }
  }
  return {};
}

void roll(const Chain& chain, const std::vector<Node*>& nodes, Replacements& replacements) {
  const CellStep& last = *chain.links.back().step;
  last.hidden.graph().origin = last.hidden.node().origin;
  const ops::RecurrentOutputs outputs =
      ops::recurrent(chain.layer.equations, false, layer_inputs(chain.layer, chain.links));
  const auto substitute = [&](Value old, Value value) {
    if (old) replacements[old.id()] = ops::reshape(value, old.shape());
  };
  for (size_t time = 0; time < chain.links.size(); ++time) {
    Value output = chain.links[time].step->hidden;
    if (chain.layer.projection) {
      output = time + 1 < chain.links.size() ? chain.links[time + 1].hidden->source
                                             : projected_output(nodes, last, chain);
    }
    substitute(output, ops::slice(outputs.sequence, 0, static_cast<int64_t>(time), 1));
  }
  substitute(last.cell, outputs.cell);
}

/// A chain whose inputs depend on its own outputs, as a decoder's do, can only go a step at a time.
void split(std::vector<Chain>& chains, const Values& cycle) {
  std::vector<Chain> result;
  for (Chain& chain : chains) {
    const bool on_cycle = std::ranges::any_of(chain.links, [&](const Link& link) {
      return std::ranges::any_of(cycle, [&](Value value) {
        return value == link.step->hidden || value == link.step->cell ||
               (link.hidden && value == link.hidden->source);
      });
    });
    if (!on_cycle || chain.links.size() == 1) {
      result.push_back(std::move(chain));
    } else if (!chain.layer.projection && chain.layer.equations.cell != Cell::rnn) {
      for (const Link& link : chain.links) result.push_back({chain.layer, {link}});
    }
  }
  chains = std::move(result);
}

}  // namespace
}  // namespace cells

void recover_cells(Graph& graph) {
  // Each round splits the chains on one cycle. A graph with more than a few is left as it is.
  constexpr int max_rounds = 8;
  const std::vector<Node*> nodes = graph.live_nodes();
  cells::ChainFinder finder(graph, nodes);
  std::erase_if(finder.chains(), [](const cells::Chain& chain) { return chain.links.empty(); });
  for (int round = 0; round < max_rounds && !finder.chains().empty(); ++round) {
    Replacements replacements;
    for (const cells::Chain& chain : finder.chains()) cells::roll(chain, nodes, replacements);
    const Values cycle = replace(graph, replacements);
    if (cycle.empty()) return;
    cells::split(finder.chains(), cycle);
  }
}

}  // namespace runnel
