#include "compiler/cells/layer.h"

#include <algorithm>

namespace runnel::cells {
namespace {

bool same_numbers(const std::vector<float>& first, const std::vector<float>& second) {
  return std::ranges::equal(first, second, is_about);
}

/// The term that reads `input`, taken out of `terms`.
std::optional<Block> take_term(std::vector<Term>& terms, const Piece& input) {
  const auto found = std::ranges::find(terms, input, &Term::input);
  if (found == terms.end()) return {};
  const Block block = found->block;
  terms.erase(found);
  return block;
}

}  // namespace

std::optional<Reading> read_step(const CellStep& step, const Piece& hidden) {
  Reading reading{{step.equations}, {}, hidden};
  reading.layer.is_masked = static_cast<bool>(step.mask);
  if (step.mask && step.held != hidden) return {};
  if (!step.is_lstm() && step.equations.cell != kernels::Cell::rnn && step.previous != hidden)
    return {};
  for (size_t gate = 0; gate < step.gates.size(); ++gate) {
    if (!step.gates[gate]) return {};
    Affine sum = *step.gates[gate];
    if (gate == 2 && step.candidate_state) {
      const std::vector<Term>& terms = step.candidate_state->terms;
      if (terms.size() != 1 || terms[0].input != hidden) return {};
      // First, so that it is the one taken as the state's.
      sum.terms.insert(sum.terms.begin(), terms[0]);
      reading.layer.candidate_bias = step.candidate_state->bias;
    }
    const std::optional<Block> state = take_term(sum.terms, hidden);
    if (!state || sum.terms.empty()) return {};
    for (size_t i = 0; gate == 0 && i < sum.terms.size(); ++i)
      reading.inputs.push_back(sum.terms[i].input);
    GateWeights weights{{}, *state, sum.bias};
    for (const Piece& input : reading.inputs) {
      const std::optional<Block> block = take_term(sum.terms, input);
      if (!block) return {};
      weights.inputs.push_back(*block);
    }
    if (!sum.terms.empty()) return {};
    reading.layer.gates.push_back(std::move(weights));
  }
  return reading;
}

std::optional<std::vector<Piece>> read_first_step(const CellStep& step, const Layer& layer) {
  kernels::CellEquations equations = step.equations;
  // With no state to reset, the two kinds of GRU look alike.
  if (equations.cell == kernels::Cell::gru && !step.gates[1] && !layer.candidate_bias.empty()) {
    equations.cell = layer.equations.cell;
  }
  if (equations != layer.equations || (step.previous && !step.is_lstm())) return {};
  if (step.candidate_state && !step.candidate_state->terms.empty()) return {};
  if (layer.is_masked ? !step.mask || !is_zero(step.held) : static_cast<bool>(step.mask)) return {};
  const std::vector<float> no_bias(layer.candidate_bias.size());
  if (!same_numbers(step.candidate_state ? step.candidate_state->bias : no_bias,
                    layer.candidate_bias))
    return {};

  std::optional<std::vector<Piece>> inputs;
  for (size_t gate = 0; gate < step.gates.size(); ++gate) {
    if (!step.gates[gate]) continue;
    std::vector<Term> terms = step.gates[gate]->terms;
    std::erase_if(terms, [&](const Term& term) {
      return term.block == layer.gates[gate].state && is_zero(term.input);
    });
    std::vector<Piece> read;
    for (const Block& block : layer.gates[gate].inputs) {
      const auto term = std::ranges::find(terms, block, &Term::block);
      if (term == terms.end()) return {};
      read.push_back(term->input);
      terms.erase(term);
    }
    if (!terms.empty() || (inputs && read != *inputs) ||
        !same_numbers(step.gates[gate]->bias, layer.gates[gate].bias))
      return {};
    inputs = std::move(read);
  }
  return inputs;
}

}  // namespace runnel::cells
