#include "ops/core/recurrent.h"

#include <algorithm>
#include <utility>

#include "formats/cell_metadata.h"
#include "formats/export/exporter.h"
#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/product.h"
#include "ops/onnx/cell_activations.h"

namespace runnel::exporting {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

void add_activations(const CellEquations& equations, Attributes& attributes) {
  std::vector<std::string> names;
  std::vector<float> alphas, betas;
  const auto add = [&](const kernels::Activation& activation) {
    const auto& named = *std::ranges::find(onnx::named_activations, activation.kind,
                                           [](const auto& each) { return each.activation.kind; });
    names.emplace_back(named.name);
    if (named.parameter_count >= 1) alphas.push_back(activation.alpha);
    if (named.parameter_count == 2) betas.push_back(activation.beta);
  };
  if (equations.cell != Cell::rnn) add(equations.gate);
  add(equations.candidate);
  if (equations.cell == Cell::lstm) add(equations.output);
  attributes["activations"] = names;
  if (!alphas.empty()) attributes["activation_alpha"] = alphas;
  if (!betas.empty()) attributes["activation_beta"] = betas;
}

Names write_layer(Exporter& out, const Recurrent& layer, Node& node) {
  const RecurrentInputs in = RecurrentInputs::from(node.inputs);
  const CellEquations& equations = layer.equations;
  const Cell cell = equations.cell;
  Attributes attributes = {{"hidden_size", in.hidden.dim(1)}};
  add_activations(equations, attributes);
  if (layer.reversed) attributes["direction"] = std::string("reverse");
  if (equations.clip > 0) attributes["clip"] = equations.clip;
  if (equations.cell_bits >= 0)
    attributes[std::string(onnx::cell_bits_attribute)] = int64_t{equations.cell_bits};
  if (equations.cell_clip > 0)
    attributes[std::string(onnx::cell_clip_attribute)] = equations.cell_clip;
  if (equations.input_forget) attributes["input_forget"] = int64_t{1};
  if (cell == Cell::gru_linear_before_reset) attributes["linear_before_reset"] = int64_t{1};

  // The recurrent half of the bias is zeros, but for the candidate's that the reset gate scales.
  const int64_t zeros = in.bias.size() - (in.candidate_bias ? in.candidate_bias.size() : 0);
  Value bias = pad(in.bias, 0, 0, zeros);
  if (in.candidate_bias) bias = concat({bias, in.candidate_bias}, 0);
  const auto one_direction = [&](Value x) { return out.name_of(x ? unsqueeze(x, 0) : x); };
  Names inputs = {out.name_of(in.input),
                  one_direction(in.input_weights),
                  one_direction(in.recurrent_weights),
                  one_direction(bias),
                  "",
                  one_direction(in.hidden)};
  if (in.cell) inputs.push_back(one_direction(in.cell));
  if (in.peepholes) inputs.push_back(one_direction(in.peepholes));

  const char* op = cell == Cell::rnn ? "RNN" : cell == Cell::lstm ? "LSTM" : "GRU";
  Names outputs = out.add_node(op, inputs, attributes, node.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i)
    outputs[i] = out.reshaped(outputs[i], node.outputs[i].shape);
  return outputs;
}

/// One step with no mask. A projected state is narrower than ONNX allows, so it joins the input.
RecurrentOutputs single_step(const CellEquations& equations, RecurrentInputs in) {
  in.mask = {};
  const Value projection = std::exchange(in.projection, {});
  if (!projection) return recurrent(equations, false, in);
  Graph& graph = projection.graph();
  in.input = concat({in.input, unsqueeze(in.hidden, 0)}, 2);
  in.input_weights = concat({in.input_weights, in.recurrent_weights}, 1);
  in.recurrent_weights = filled(graph, DataType::float32, {in.bias.size(), in.cell.dim(1)}, 0);
  in.hidden = filled(graph, DataType::float32, in.cell.shape(), 0);
  RecurrentOutputs next = recurrent(equations, false, in);
  next.hidden = matmul(next.hidden, transpose(projection, {1, 0}));
  return next;
}

/// ONNX's layers have neither a mask nor a projection, so such a layer is written step by step.
Names write_steps(Exporter& out, const Recurrent& layer, Node& node) {
  const RecurrentInputs whole = RecurrentInputs::from(node.inputs);
  RecurrentInputs in = whole;
  const int64_t steps = whole.input.dim(0);
  Values sequence(steps);
  for (int64_t count = 0; count < steps; ++count) {
    const int64_t step = layer.reversed ? steps - 1 - count : count;
    in.input = slice(whole.input, 0, step, 1);
    const RecurrentOutputs next = single_step(layer.equations, in);
    for (const auto& [state, fresh] : {std::pair(&in.hidden, next.hidden), {&in.cell, next.cell}}) {
      if (!fresh) continue;
      *state = whole.mask ? select(unsqueeze(take(whole.mask, 0, step), 1), fresh, *state) : fresh;
      // Written now, so that the recursion stays one step deep.
      out.name_of(*state);
    }
    sequence[step] = in.hidden;
  }
  Names outputs = {out.name_of(stack(sequence, 0)), out.name_of(in.hidden)};
  if (in.cell) outputs.push_back(out.name_of(in.cell));
  return outputs;
}

}  // namespace

Names write_recurrent(Exporter& exporter, Node& node) {
  const RecurrentInputs in = RecurrentInputs::from(node.inputs);
  const Recurrent& layer = *node.as<Recurrent>();
  if (in.attention || layer.equations.update_takes_candidate) {
    unsupported("node \"{}\" cannot be written in ONNX's operators, whose GRU has no {}",
                node.origin->name,
                in.attention ? "attention" : "update gate that takes the candidate");
  }
  if (!in.input_weights) {
    RecurrentInputs weighted = in;
    const int64_t size = in.input.dim(2);
    Tensor identity(DataType::float32, {size, size});
    for (int64_t i = 0; i < size; ++i) identity.values<float>()[i * size + i] = 1;
    weighted.input_weights = node.graph->add_constant(identity);
    return write_recurrent(exporter, layer.apply(weighted.values())[0].node());
  }
  return (in.mask || in.projection ? write_steps : write_layer)(exporter, layer, node);
}

}  // namespace runnel::exporting
