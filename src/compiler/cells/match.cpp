#include "compiler/cells/match.h"

#include <algorithm>

#include "ops/core/elementwise.h"

namespace runnel::cells {
namespace {

using kernels::Cell;
using ops::Function;

/// Far past a batch. A convolution's activations, whose "rows" are pixels, are not worth a look.
constexpr int64_t max_batch = 4096;

/// A gate whose input is all products and bias.
std::optional<Gate> plain_gate(const Piece& atom) {
  std::optional<Gate> gate = gate_form(atom);
  if (!gate || !gate->input.others.empty() || gate->input.terms.empty()) return {};
  return gate;
}

bool is_product_of(const Monomial& monomial, size_t atoms, double coefficient = 1) {
  return monomial.atoms.size() == atoms && is_about(monomial.coefficient, coefficient);
}

/// Splits a product of two atoms into a gate with the given activation and the other atom.
std::optional<std::pair<Affine, Piece>> gated(const Monomial& monomial,
                                              const kernels::Activation& activation) {
  for (size_t i = 0; i < 2 && is_product_of(monomial, 2); ++i) {
    std::optional<Gate> gate = plain_gate(monomial.atoms[i]);
    if (gate && gate->activation == activation)
      return std::pair(std::move(gate->input), monomial.atoms[1 - i]);
  }
  return {};
}

/// h = o * tanh(c), with c = i * g + f * previous.
std::optional<CellStep> match_lstm(const Piece& output_gate, const Piece& squashed,
                                   const UseCounts& uses) {
  if (!ops::is_map(squashed.source, Function::tanh) || squashed.source.is_constant()) return {};
  const std::optional<Piece> cell = operand_of(squashed, 0);
  const std::optional<Gate> output = plain_gate(output_gate);
  if (!cell || !cell->is_whole() || !output) return {};
  const Polynomial sum = polynomial_form(*cell, uses);
  for (size_t i = 0; i < sum.size() && sum.size() <= 2; ++i) {
    const auto input = gated(sum[i], output->activation);
    const auto candidate = input ? plain_gate(input->second) : std::nullopt;
    const auto forget = sum.size() == 2 ? gated(sum[1 - i], output->activation) : std::nullopt;
    if (!candidate || (sum.size() == 2 && !forget)) continue;
    CellStep step{{Cell::lstm, output->activation, candidate->activation},
                  {input->first, output->input, {}, candidate->input}};
    if (forget) std::tie(step.gates[2], step.previous) = *forget;
    step.cell = cell->source;
    return step;
  }
  return {};
}

/// Finds the reset gate in the candidate's input, before or after the product with the state.
bool match_reset(CellStep& step, const UseCounts& uses) {
  Affine& candidate = *step.gates[2];
  if (!candidate.others.empty()) {
    const Piece product = candidate.others.back();
    candidate.others.pop_back();
    if (!candidate.others.empty() || !ops::is_map(product.source, Function::multiply)) return false;
    for (size_t i = 0; i < 2; ++i) {
      const std::optional<Piece> first = operand_of(product, i);
      const std::optional<Piece> second = operand_of(product, 1 - i);
      const std::optional<Gate> reset = first && second ? plain_gate(*first) : std::nullopt;
      if (!reset || reset->activation != step.equations.gate) continue;
      step.equations.cell = Cell::gru_linear_before_reset;
      step.gates[1] = reset->input;
      step.candidate_state = affine_form(*second);
      return step.candidate_state && step.candidate_state->others.empty();
    }
    return false;
  }
  for (auto term = candidate.terms.begin(); term != candidate.terms.end(); ++term) {
    const Polynomial product = polynomial_form(term->input, uses);
    if (!step.previous && product.empty() && ops::is_map(term->input.source, Function::multiply)) {
      const std::optional<Piece> factor = operand_of(term->input, 1);
      if (!factor || !is_zero(*factor)) continue;
      candidate.terms.erase(term);
      return true;
    }
    const auto reset = product.size() == 1 ? gated(product[0], step.equations.gate) : std::nullopt;
    if (!reset || reset->second != step.previous) continue;
    step.gates[1] = reset->first;
    term->input = reset->second;
    return true;
  }
  return !step.previous;
}

void negate(Affine& sum) {
  for (float& bias : sum.bias) bias = -bias;
  for (Term& term : sum.terms) term.block.scale = -term.block.scale;
}

/// h = s - z * s + z * t. ONNX's candidate is s and its state t; a sigmoid gate may have it
/// reversed.
std::optional<CellStep> match_gru(const Polynomial& sum, const UseCounts& uses) {
  const auto find = [&](size_t atoms, double coefficient) {
    return std::ranges::find_if(
        sum, [&](const Monomial& m) { return is_product_of(m, atoms, coefficient); });
  };
  const auto partner = [](const Monomial& pair, const Piece& atom) -> std::optional<Piece> {
    if (pair.atoms[0] != atom && pair.atoms[1] != atom) return {};
    return pair.atoms[pair.atoms[0] == atom ? 1 : 0];
  };
  if (sum.size() > 3 || find(1, 1) == sum.end() || find(2, -1) == sum.end()) return {};
  const Piece kept = find(1, 1)->atoms[0];
  const std::optional<Piece> gate_atom = partner(*find(2, -1), kept);
  const std::optional<Gate> update = gate_atom ? plain_gate(*gate_atom) : std::nullopt;
  const std::optional<Piece> taken =
      update && find(2, 1) != sum.end() ? partner(*find(2, 1), *gate_atom) : std::nullopt;
  if (!update || (sum.size() == 3 && !taken)) return {};

  for (const bool opposite : {false, true}) {
    if (opposite && (!taken || update->activation.kind != kernels::ActivationKind::sigmoid)) break;
    const std::optional<Gate> candidate = gate_form(opposite ? *taken : kept);
    if (!candidate) continue;
    CellStep step{{Cell::gru, update->activation, candidate->activation},
                  {update->input, {}, candidate->input}};
    step.previous = opposite ? kept : taken;
    if (opposite) negate(*step.gates[0]);
    if (match_reset(step, uses)) return step;
  }
  return {};
}

}  // namespace

std::optional<CellStep> match_step(Value value, const UseCounts& uses) {
  if (value.made_by<ops::Map>() == nullptr || value.type() != DataType::float32 ||
      value.rank() == 0 || value.size() / value.dim(-1) > max_batch) {
    return {};
  }
  // A sigmoid is only ever a gate, and there are three or four for each step.
  if (ops::is_map(value, Function::sigmoid)) return {};
  const Polynomial sum = polynomial_form(whole(value), uses);
  std::optional<CellStep> step;
  if (sum.size() > 1) {
    step = match_gru(sum, uses);
  } else if (sum.size() == 1 && is_product_of(sum[0], 2)) {
    for (size_t i = 0; i < 2 && !step; ++i)
      step = match_lstm(sum[0].atoms[i], sum[0].atoms[1 - i], uses);
  } else if (sum.size() == 1 && is_product_of(sum[0], 1) && sum[0].atoms[0].source == value) {
    if (const auto gate = plain_gate(sum[0].atoms[0])) {
      step = {{.cell = Cell::rnn, .candidate = gate->activation}, {gate->input}};
    }
  }
  if (!step || (step->previous && is_rescaled(*step->previous))) return {};
  step->hidden = value;
  return step;
}

}  // namespace runnel::cells
