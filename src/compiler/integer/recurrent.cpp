#include "ops/core/recurrent.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "compiler/integer/forms.h"
#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"

namespace runnel {
namespace integer {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

constexpr Quantisation hidden_state = {DataType::int16, 0x1p-15F};
/// For a layer whose output is never quantised: the whole range of tanh.
constexpr Quantisation widest_hidden = {DataType::int8, 0x1p-7F};
constexpr double sum_steps = 1 << kernels::IntegerRecurrentParams::sum_bits;

/// Notes `form` for each recurrent layer that x shows.
void note_form(Value x, const Quantisation& form, std::map<const Node*, Quantisation>& forms,
               int depth = 0) {
  if (x.made_by<Recurrent>() != nullptr && x.index() < 2) {
    // The sequence's form wins, since it makes the copy that is multiplied the output too.
    x.index() == 0 ? forms.insert_or_assign(&x.node(), form) : forms.emplace(&x.node(), form);
  }
  const bool masks = is_map(x, Function::select) && depth <= max_depth;
  if (!masks && !can_look_through(x, depth)) return;
  for (const Value input : x.node().inputs) note_form(input, form, forms, deeper(x, depth));
}

std::optional<Values> layer_in_integers(Node& node, const Quantisation& output) {
  const Recurrent& op = *node.as<Recurrent>();
  RecurrentInputs in = RecurrentInputs::from(node.inputs);
  if (op.equations.cell_bits < 0 || !has_standard_gates(op.equations) || in.peepholes ||
      in.projection || in.attention || !in.input_weights)
    return {};
  const std::optional<Integers> input = integers_behind(in.input);
  const std::optional<IntegerWeights> input_weights = integer_weights(in.input_weights, 1);
  const std::optional<IntegerWeights> state_weights = integer_weights(in.recurrent_weights, 1);
  if (!input || input->form.type != DataType::int8 || !input_weights || !state_weights ||
      input_weights->offsets || state_weights->offsets || output.scale <= hidden_state.scale)
    return {};

  // Every bias and scaled sum stays under this, so that three of them can be added.
  constexpr double max_sum = 0x1p29;
  for (Value* bias : {&in.bias, &in.candidate_bias}) {
    if (!*bias) continue;
    const auto steps =
        bias->is_constant() ? rounded_to_int32(*bias * sum_steps, max_sum) : std::nullopt;
    if (!steps) return {};
    *bias = *steps;
  }
  const auto factors_of = [&](const IntegerWeights& weights, float input_scale) {
    return broadcast(cast(weights.scales, DataType::float64) * (input_scale * sum_steps),
                     in.bias.shape());
  };
  const Value input_factors = factors_of(*input_weights, input->form.scale);
  const Value state_factors = factors_of(*state_weights, output.scale);
  IntegerLayer layer{{{op.equations}}, op.reversed, input->form.zero_point};
  // A margin, so that no multiplier rounds up to 1.
  constexpr double margin = 1 + 1e-6;
  int& shift = layer.params.sum_shift;
  std::frexp(std::ranges::max(evaluate_numbers(concat({input_factors, state_factors}, 0))) * margin,
             &shift);
  shift = std::max(shift, 0);
  const auto terms = static_cast<double>(std::max(in.input.dim(2), in.hidden.dim(1)));
  if (std::ldexp(terms * UINT8_MAX * -INT8_MIN, shift) > max_sum) return {};
  const auto multipliers = [&](Value factors) {
    return cast(map(Function::round, factors * std::ldexp(1.0, 31 - shift)), DataType::int32);
  };
  layer.params.hidden_multiplier =
      static_cast<int32_t>(std::llround(0x1p31 * hidden_state.scale / output.scale));
  layer.params.hidden_zero_point = output.zero_point;
  if (op.equations.cell_clip > 0) {
    layer.params.cell_limit = static_cast<int32_t>(
        std::min<float>(std::ldexp(op.equations.cell_clip, op.equations.cell_bits), INT16_MAX));
  }

  node.graph->origin = node.origin;
  const Quantisation cell_state = {DataType::int16, std::ldexp(1.0F, -op.equations.cell_bits)};
  std::tie(in.input, in.input_weights, in.recurrent_weights) =
      std::tie(input->values, input_weights->values, state_weights->values);
  in.hidden = quantise(in.hidden, hidden_state);
  if (in.cell) in.cell = quantise(in.cell, cell_state);
  const RecurrentOutputs results =
      integer_recurrent(layer, in, multipliers(input_factors), multipliers(state_factors));
  Values reals = {dequantise(results.sequence, output), dequantise(results.hidden, hidden_state)};
  if (in.cell) reals.push_back(dequantise(results.cell, cell_state));
  return reals;
}

}  // namespace
}  // namespace integer

void use_integer_cells(Graph& graph) {
  const std::vector<Node*> nodes = graph.live_nodes();
  std::map<const Node*, ops::Quantisation> forms;
  for (const Node* node : nodes) {
    const auto* op = node->as<ops::Quantise>();
    if (op != nullptr && op->quantisation.type == DataType::int8)
      integer::note_form(node->inputs[0], op->quantisation, forms);
  }
  Replacements replacements;
  for (Node* node : nodes) {
    if (node->as<ops::Recurrent>() == nullptr) continue;
    const auto reals = integer::layer_in_integers(
        *node, forms.emplace(node, integer::widest_hidden).first->second);
    for (size_t i = 0; reals && i < reals->size(); ++i)
      replacements[node->output(static_cast<int>(i)).id()] = (*reals)[i];
  }
  if (!replacements.empty()) replace(graph, replacements);
}

}  // namespace runnel
