// RNN, GRU and LSTM, as one `recurrent` primitive for each direction. Their namesakes in Runnel's
// own domain add the cells that ONNX has no words for.
#include "ops/core/recurrent.h"

#include <algorithm>

#include "graph/text.h"
#include "ops/onnx/cell_activations.h"
#include "ops/onnx/compose.h"
#include "ops/onnx/own_domain.h"

namespace runnel::onnx {
namespace {

using kernels::Activation;

enum LayerInput {
  signal,
  weights,
  recurrence,
  biases,
  lengths,
  first_hidden,
  first_cell,
  peepholes,
  projection,
  // A GRU has no cell.
  attention = first_cell
};

/// The alphas and betas go, in order, to those activations that take one.
std::vector<Activation> listed_activations(const Call& call) {
  const auto alphas = call.attribute("activation_alpha", std::vector<float>{});
  const auto betas = call.attribute("activation_beta", std::vector<float>{});
  auto alpha = alphas.begin(), beta = betas.begin();
  std::vector<Activation> activations;
  for (const std::string& name : call.attribute("activations", std::vector<std::string>{})) {
    const auto* known = std::ranges::find_if(named_activations, [&](const NamedActivation& each) {
      return equal_ignoring_case(each.name, name);
    });
    if (known == std::end(named_activations)) {
      unsupported("activation \"{}\" is not supported", name);
    }
    Activation& activation = activations.emplace_back(known->activation);
    if (known->parameter_count >= 1 && alpha != alphas.end()) activation.alpha = *alpha++;
    if (known->parameter_count == 2 && beta != betas.end()) activation.beta = *beta++;
  }
  return activations;
}

class Layer {
 public:
  Layer(const Call& call, Cell cell)
      : call_(call),
        cell_(cell),
        is_batch_first_(call.flag("layout")),
        direction_(call.text("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        input_(swap_if_batch_first(call.input_of_rank(signal, 3, 3))),
        batch_(input_.dim(1)),
        hidden_size_(call.input_of_rank(recurrence, 3, 3).dim(2)),
        units_(call.has_input(projection) ? call.input_of_rank(projection, 3, 3).dim(2)
                                          : hidden_size_),
        is_projected_(call.node().domain == own_domain && !call.has_input(weights)),
        rows_(gate_count(cell) * units_) {
    if (call.floating_input(signal).type() == DataType::float64) {
      unsupported("recurrent layers do not run in float64; convert the model to float32");
    }
    if (const int64_t stated = call.integer("hidden_size", units_); stated != units_) {
      fail("hidden_size is {}, but the recurrent weights are for {}", stated, units_);
    }
    if (const int64_t features = is_projected_ ? rows_ : call.input_of_rank(weights, 3, 3).dim(2);
        features != input_.dim(2)) {
      fail("input \"{}\" has {} features, but the weights expect {}", call.input_name(signal),
           input_.dim(2), features);
    }
    if (call.has_input(lengths)) mask_by_lengths();
  }

  Operands outputs() const {
    Values sequences, hidden_states, cell_states;
    for (int direction = 0; direction < directions_; ++direction) {
      const bool is_reversed = direction == 1 || direction_ == "reverse";
      const RecurrentOutputs run = recurrent(equations(direction), is_reversed, inputs(direction));
      sequences.push_back(swap_if_batch_first(zero_unless(mask_, run.sequence)));
      hidden_states.push_back(zero_unless(has_steps_, run.hidden));
      if (cell_ == Cell::lstm) cell_states.push_back(zero_unless(has_steps_, run.cell));
    }
    const int axis = is_batch_first_ ? 1 : 0;
    Operands results{stack(sequences, axis + 1), stack(hidden_states, axis)};
    if (cell_ == Cell::lstm) results.push_back(stack(cell_states, axis));
    return results;
  }

 private:
  Value swap_if_batch_first(Value x) const { return is_batch_first_ ? transpose(x, {1, 0, 2}) : x; }

  /// `is_kept` lacks x's last axis, and may be null to keep everything.
  static Value zero_unless(Value is_kept, Value x) {
    return is_kept ? select(unsqueeze(is_kept, is_kept.rank()), x, scalar_like(x, 0)) : x;
  }

  void mask_by_lengths() {
    const int64_t steps = input_.dim(0);
    const Value given = vector_input(call_, lengths, batch_, "sequences in the batch");
    if (uniform_number(given) == steps) return;
    const Value ends = checked_lengths(given, steps);
    mask_ = map(Function::less, positions(call_.graph(), steps, 0, 2), ends);
    // ONNX leaves the state after no steps open; ONNX Runtime gives zeros.
    has_steps_ = map(Function::less, scalar_like(ends, 0), ends);
  }

  /// One direction's share of an input, or zeros if it is omitted. `shape` is that of the share.
  Value share(LayerInput index, int direction, Shape shape, int axis = 0) const {
    if (!call_.has_input(index)) return filled(call_.graph(), DataType::float32, shape, 0);
    shape.insert(shape.begin() + axis, directions_);
    const Value whole = call_.input(index);
    if (whole.shape() != shape || whole.type() != DataType::float32) {
      fail("input \"{}\" is {} {}, but the layer expects float32 {}", call_.input_name(index),
           name_of(whole.type()), to_string(whole.shape()), to_string(shape));
    }
    return take(whole, axis, direction);
  }

  RecurrentInputs inputs(int direction) const {
    const auto state = [&](LayerInput index, int64_t size) {
      return share(index, direction, {batch_, size}, is_batch_first_ ? 1 : 0);
    };
    RecurrentInputs in;
    in.input = input_;
    if (!is_projected_) in.input_weights = share(weights, direction, {rows_, input_.dim(2)});
    in.recurrent_weights = share(recurrence, direction, {rows_, hidden_size_});
    in.hidden = state(first_hidden, hidden_size_);
    in.mask = mask_;
    if (cell_ == Cell::lstm) in.cell = state(first_cell, units_);
    if (cell_ != Cell::lstm && call_.has_input(attention)) {
      in.attention = call_.input_of_rank(attention, 2, 2);
      if (is_batch_first_) in.attention = transpose(in.attention, {1, 0});
    }
    if (call_.has_input(projection))
      in.projection = share(projection, direction, {hidden_size_, units_});
    if (call_.has_input(peepholes)) in.peepholes = share(peepholes, direction, {3 * units_});

    const Value both = share(biases, direction, {2 * rows_});
    Value recurrent_bias = slice(both, 0, rows_, rows_);
    if (cell_ == Cell::gru_linear_before_reset) {
      in.candidate_bias = slice(recurrent_bias, 0, 2 * units_, units_);
      recurrent_bias = pad(slice(recurrent_bias, 0, 0, 2 * units_), 0, 0, units_);
    }
    in.bias = slice(both, 0, 0, rows_) + recurrent_bias;
    return in;
  }

  CellEquations equations(int direction) const {
    CellEquations result{.cell = cell_, .input_forget = call_.flag("input_forget")};
    result.clip = call_.real("clip", 0);
    result.cell_clip = call_.real(cell_clip_attribute, 0);
    result.update_takes_candidate = call_.text("update_gate", "state") == "candidate";
    result.saturates = call_.flag(saturates_attribute);
    // Set by the readers, from a quantised file's metadata or a TFLite cell's scale.
    const int64_t cell_bits = call_.integer(cell_bits_attribute, -1);
    if (cell_bits < -1 || cell_bits > max_cell_bits)
      fail("its cell state has {} fraction bits, not 0 to {}", cell_bits, max_cell_bits);
    result.cell_bits = static_cast<int>(cell_bits);
    if (call_.has("clip") && !(result.clip > 0))
      fail("clip is {}, but must be positive", result.clip);

    const std::vector<Activation> listed = listed_activations(call_);
    if (listed.empty()) return result;
    const int each = cell_ == Cell::rnn ? 1 : cell_ == Cell::lstm ? 3 : 2;
    // An RNN's default lists two activations even for one direction, and some exporters copy it.
    if (std::ssize(listed) != each * directions_ && !(each == 1 && listed.size() == 2)) {
      fail("it lists {} activations, but needs {}", listed.size(), each * directions_);
    }
    auto next = listed.begin() + each * direction;
    if (cell_ != Cell::rnn) result.gate = *next++;
    result.candidate = *next++;
    if (cell_ == Cell::lstm) result.output = *next;
    return result;
  }

  const Call& call_;
  Cell cell_;
  bool is_batch_first_;
  std::string direction_;
  int directions_;
  /// [steps, batch, features]
  Value input_;
  int64_t batch_, hidden_size_, units_;
  /// The input is each gate's product already.
  bool is_projected_;
  int64_t rows_;
  /// Both are null when every sequence has the full length.
  Value mask_, has_steps_;
};

Operands rnn(const Call& call) { return Layer(call, Cell::rnn).outputs(); }

Operands gru(const Call& call) {
  const Cell cell = call.flag("linear_before_reset") ? Cell::gru_linear_before_reset : Cell::gru;
  return Layer(call, cell).outputs();
}

Operands lstm(const Call& call) { return Layer(call, Cell::lstm).outputs(); }

#define RUNNEL_RECURRENT_ATTRIBUTES                                                  \
  "activation_alpha activation_beta activations=Sigmoid|Tanh|Relu|Affine|LeakyRelu|" \
  "ThresholdedRelu|ScaledTanh|HardSigmoid|Elu|Softsign|Softplus clip "               \
  "direction=forward|reverse|bidirectional hidden_size layout=0|1 runnel_cell_bits"

constexpr std::string_view note = "Float64 is refused. A sequence of length 0 gives a zero state.";

constexpr Operator recurrent_table[] = {
    {"GRU", gru, 6, RUNNEL_RECURRENT_ATTRIBUTES " linear_before_reset", note},
    {"LSTM", lstm, 8, RUNNEL_RECURRENT_ATTRIBUTES " input_forget runnel_cell_clip runnel_saturates",
     note},
    {"RNN", rnn, 6, RUNNEL_RECURRENT_ATTRIBUTES, note},
    {"runnel.GRU", gru, 7,
     RUNNEL_RECURRENT_ATTRIBUTES " linear_before_reset update_gate=state|candidate",
     "As GRU. Without W, X is each gate's product already. A seventh input, [steps, batch], is an "
     "attention a: the update gate is scaled by 1 - a. `update_gate` says whose share that gate "
     "is."},
    {"runnel.LSTM", lstm, 9, RUNNEL_RECURRENT_ATTRIBUTES " input_forget",
     "As LSTM, and W may be left out. A ninth input, [directions, width, hidden_size], projects "
     "the hidden state, so that R, initial_h, Y and Y_h have that width."},
    {"runnel.RNN", rnn, 6, RUNNEL_RECURRENT_ATTRIBUTES, "As RNN, and W may be left out."},
};

}  // namespace

Family recurrent_family() { return {"Recurrent layers", recurrent_table}; }

}  // namespace runnel::onnx
