// The fused recurrent operators. They update variable tensors, which become state.
#include <cmath>

#include "formats/tflite/operators.h"
#include "ops/onnx/own_domain.h"

namespace runnel::tflite {
namespace {

/// An input that its operator overwrites. It is carried in real form.
class State {
 public:
  /// `shape` is the one that the operator's nodes use.
  State(Call& call, size_t index, Shape shape, float initial = 0) : call_(call), index_(index) {
    const FileTensor& tensor = call.input(index);
    // Another operator sets it first if the model's batch is open or its initial state is given.
    if (call.scope.is_written(call.position(index))) {
      value_ = call.graph.reshape(call.real(index), shape);
      return;
    }
    if (!tensor.is_variable) fail("its state \"{}\" is not a variable", tensor.name);
    if (call.scope.role() != Scope::Role::main) unsupported("state inside a subgraph");
    const int64_t size = element_count(tensor.checked_shape());
    int64_t& batch = *std::ranges::find(shape, -1);
    batch = 1;
    batch = size / std::max<int64_t>(element_count(shape), 1);
    if (element_count(shape) != size) {
      fail("its state \"{}\" has shape {}, which does not suit its weights", tensor.name,
           to_string(tensor.shape));
    }
    Translation& translation = call.scope.translation();
    translation.ledger.spend(size * sizeof(float));
    value_ = translation.ledger.claim(tensor.name + "/state");
    variable_ = &translation.variables[value_];
    *variable_ = {Tensor(DataType::float32, shape), value_, value_};
    std::ranges::fill(variable_->initial->values<float>(), initial);
  }

  const Name& value() const { return value_; }

  /// `next` must not also be returned as an output, which renames it.
  void update(const Name& next) const {
    if (variable_) variable_->current = next;
    GraphBuilder& graph = call_.graph;
    const FileTensor& tensor = call_.input(index_);
    const size_t first_node = graph.graph.nodes.size();
    const Name stored = call_.quantised(graph.reshape(next, tensor.shape), tensor);
    call_.scope.write({call_.position(index_)}, {stored}, first_node);
  }

 private:
  Call& call_;
  size_t index_;
  Name value_;
  Variable* variable_ = nullptr;
};

/// How an operator's input and output are laid out.
enum class Steps { one, time_major, batch_major };

Steps steps_stated(const Call& call, int time_major_field) {
  return call.options.flag(time_major_field) ? Steps::time_major : Steps::batch_major;
}

/// Real, as [steps, batch, features].
Name input_sequence(Call& call, Steps steps) {
  if (steps == Steps::batch_major) return call.real_transposed(0, {1, 0, 2});
  if (steps == Steps::time_major) return call.real(0);
  return call.dequantised(call.graph.unsqueeze(call.stored(0), 0), call.input(0));
}

/// From ONNX's [steps, 1, batch, units].
Name output_sequence(Call& call, Steps steps, const Name& y, const FileTensor& form) {
  const Name sequence = call.graph.squeeze(call.quantised(y, form), 1);
  if (steps == Steps::batch_major) return call.graph.transpose(sequence, {1, 0, 2});
  return steps == Steps::one ? call.graph.squeeze(sequence, 0) : sequence;
}

/// Lists the cell's activation `count` times after those already in `names`.
Attributes activation_attributes(const Call& call, int field, Names names, size_t count) {
  const auto activation = static_cast<Activation>(call.options.scalar<uint8_t>(field));
  Attributes attributes;
  if (activation == Activation::tanh) return attributes;
  if (activation == Activation::none) {
    attributes["activation_alpha"] = std::vector(count, 1.0f);
    attributes["activation_beta"] = std::vector(count, 0.0f);
  } else if (activation != Activation::relu) {
    unsupported("an activation other than NONE, RELU or TANH");
  }
  names.insert(names.end(), count, activation == Activation::relu ? "Relu" : "Affine");
  attributes["activations"] = std::move(names);
  return attributes;
}

/// These matrices, one below the other, as real [1, rows, columns]. `gain` multiplies their scales.
Name stacked_weights(Call& call, const std::vector<size_t>& inputs, float gain = 1) {
  Names parts;
  Quantisation rows{.axis = 1};
  const DataType type = call.input(inputs[0]).type();
  for (const size_t index : inputs) {
    const FileTensor& part = call.input_of_rank(index, 2);
    parts.push_back(call.stored(index));
    if (part.type() != type) unsupported("weights of several types");
    if (is_floating(type)) continue;
    const Quantisation* stated = quantisation_of(part);
    if (type != DataType::int8 || !stated || stated->axis != 0 || !part.is_constant()) {
      unsupported("weights that are neither float nor constant int8 with scales by row");
    }
    call.scope.translation().ledger.spend(part.shape[0] * (sizeof(float) + sizeof(int64_t)));
    for (int64_t row = 0; row < part.shape[0]; ++row) {
      rows.scales.push_back(gain * stated->scales[row % stated->scales.size()]);
      rows.zero_points.push_back(stated->zero_points[row % stated->scales.size()]);
    }
  }
  const Name stacked = call.graph.unsqueeze(call.graph.concat(std::move(parts), 0), 0);
  return is_floating(type) ? stacked : call.dequantised(stacked, type, rows);
}

/// ONNX's bias has a second half, for the recurrent product.
Name padded_bias(GraphBuilder& graph, const Name& bias, int64_t rows) {
  return graph.unsqueeze(graph.add("Pad", {bias, graph.integers({0, rows})}), 0);
}

class Lstm {
 public:
  explicit Lstm(Call& call) : call_(call), graph_(call.graph) {
    if (call.has_input(projection)) unsupported("a projection");
    for (size_t index = first_normalisation; index < call.input_count(); ++index) {
      if (call.has_input(index)) unsupported("layer normalisation");
    }
    if (call.intermediate(hidden_intermediate + 1)) unsupported("8-bit gates");
    if (is_integer() && (is_coupled() || has_peepholes())) {
      unsupported("integer inputs and either peepholes or coupled gates");
    }
  }

  Names translate(Steps steps) {
    enum Field { activation, cell_clip };
    const int64_t units = call_.input_of_rank(first_recurrence + output_gate, 2).shape[0];
    const auto [gain, offset] = misreading();
    const State hidden(call_, hidden_state, {1, -1, units}, offset);
    const State cell(call_, cell_state, {1, -1, units});
    Attributes attributes = activation_attributes(call_, activation, {"Sigmoid"}, 2);
    attributes["hidden_size"] = units;
    if (const auto limit = call_.options.scalar<float>(cell_clip); limit > 0) {
      attributes[std::string(onnx::cell_clip_attribute)] = limit;
    }
    if (is_int8()) {
      if (attributes.contains("activations")) unsupported("int8 inputs and no TANH");
      attributes[std::string(onnx::cell_bits_attribute)] = cell_bits();
      attributes[std::string(onnx::saturates_attribute)] = 1;
    }
    const Name recurrence = matrix(first_recurrence, gain);
    Name offsets = bias();
    if (offset != 0) {
      const Name rows =
          graph_.add("ReduceSum", {recurrence, graph_.integers({0, 2})}, {{"keepdims", 0}});
      offsets = graph_.add("Sub", {offsets, graph_.add("Mul", {rows, graph_.number(offset)})});
    }
    const Names results = graph_.add_with_outputs(
        3, "LSTM",
        {input_sequence(call_, steps), matrix(first_weights), recurrence,
         padded_bias(graph_, offsets, 4 * units), "", hidden.value(), cell.value(), peepholes()},
        std::move(attributes));
    hidden.update(results[1]);
    cell.update(results[2]);
    return {output_sequence(call_, steps, results[0], written_form())};
  }

 private:
  /// Each group of inputs lists its gates in this order; the peepholes leave out the candidate.
  enum Gate : size_t { input_gate, forget_gate, candidate, output_gate };
  static constexpr size_t first_weights = 1, first_recurrence = 5, first_peephole = 9,
                          first_bias = 12, projection = 16, hidden_state = 18, cell_state = 19,
                          first_normalisation = 20;
  static constexpr size_t hidden_intermediate = 4;
  static constexpr Gate onnx_order[] = {input_gate, output_gate, forget_gate, candidate};

  bool is_int8() const { return call_.input(0).type() == DataType::int8; }
  bool is_integer() const { return !is_floating(call_.input(0).type()); }
  /// The input gate is 1 less the forget gate, which is the same as negating its weights.
  bool is_coupled() const { return !call_.has_input(first_weights + input_gate); }
  bool has_peepholes() const { return call_.has_input(first_peephole + forget_gate); }

  /// An integer LSTM writes its hidden state in the scale of its last intermediate tensor.
  const FileTensor& written_form() const {
    const FileTensor* stated = call_.intermediate(hidden_intermediate);
    if (!is_int8() || !stated) return call_.output();
    return *stated;
  }

  /// It reads those integers back in the scale of its variable, which the converter sometimes makes
  /// another: it then sees gain * (hidden - offset).
  std::pair<float, float> misreading() const {
    const Quantisation* written = quantisation_of(written_form());
    const Quantisation* read = quantisation_of(call_.input(hidden_state));
    if (!is_int8() || !written || !read) return {1, 0};
    if (!(written->scales[0] > 0)) fail("its hidden state has a scale of 0");
    return {
        read->scales[0] / written->scales[0],
        static_cast<float>(read->zero_points[0] - written->zero_points[0]) * written->scales[0]};
  }

  template <class Part>
  Name joined(std::span<const Gate> gates, Part part) {
    Names parts;
    for (const Gate gate : gates) {
      const bool is_implied = gate == input_gate && is_coupled();
      parts.push_back(part(is_implied ? forget_gate : gate));
      if (is_implied) parts.back() = graph_.add("Neg", {parts.back()});
    }
    return graph_.concat(std::move(parts), 0);
  }

  Name matrix(size_t first, float gain = 1) {
    if (is_coupled()) {
      return graph_.unsqueeze(
          joined(onnx_order, [&](Gate gate) { return call_.real(first + gate); }), 0);
    }
    std::vector<size_t> inputs;
    for (const Gate gate : onnx_order) inputs.push_back(first + gate);
    return stacked_weights(call_, inputs, gain);
  }

  Name bias() {
    return joined(onnx_order, [&](Gate gate) {
      return float_bias(call_, 0, first_weights + gate, first_bias + gate);
    });
  }

  Name peepholes() {
    if (!has_peepholes()) return "";
    const auto part = [&](Gate gate) {
      return call_.real(first_peephole + std::min(gate, candidate));
    };
    return graph_.unsqueeze(joined(std::span(onnx_order).first(3), part), 0);
  }

  int64_t cell_bits() const {
    const Quantisation* stated = quantisation_of(call_.input(cell_state));
    if (!stated || call_.input(cell_state).type() != DataType::int16 || !(stated->scales[0] > 0)) {
      unsupported("int8 inputs and a cell state that is not quantised to int16");
    }
    return -std::lround(std::log2(stated->scales[0]));
  }

  Call& call_;
  GraphBuilder& graph_;
};

Names lstm_step(Call& call) {
  enum Field { is_basic = 3 };
  if (call.options.flag(is_basic)) unsupported("the BASIC kernel");
  return Lstm(call).translate(Steps::one);
}

Names lstm_sequence(Call& call) {
  enum Field { is_time_major = 3, is_diagonal = 5 };
  if (call.options.flag(is_diagonal)) unsupported("diagonal recurrent weights");
  return Lstm(call).translate(steps_stated(call, is_time_major));
}

Names rnn(Call& call, Steps steps, int activation_field) {
  enum Input : size_t { weights = 1, recurrence, bias, state };
  const int64_t units = call.input_of_rank(recurrence, 2).shape[0];
  const State hidden(call, state, {1, -1, units});
  Attributes attributes = activation_attributes(call, activation_field, {}, 1);
  attributes["hidden_size"] = units;
  const Names results = call.graph.add_with_outputs(
      2, "RNN",
      {input_sequence(call, steps), stacked_weights(call, {weights}),
       stacked_weights(call, {recurrence}), padded_bias(call.graph, call.real(bias), units), "",
       hidden.value()},
      std::move(attributes));
  hidden.update(results[1]);
  return {output_sequence(call, steps, results[0], call.output())};
}

Names rnn_step(Call& call) {
  enum Field { activation };
  return rnn(call, Steps::one, activation);
}

Names rnn_sequence(Call& call) {
  enum Field { is_time_major, activation };
  return rnn(call, steps_stated(call, is_time_major), activation);
}

/// A dense layer, then a filter along time for each of its outputs; `rank` of those make a unit.
Names low_rank_filter(Call& call) {
  enum Input : size_t { signal, feature_weights, time_weights, bias, state };
  enum Field { rank, activation };
  GraphBuilder& graph = call.graph;
  const Shape& filters = call.input_of_rank(time_weights, 2).shape;
  const int64_t per_unit = call.options.integer(rank);
  if (per_unit < 1 || filters[0] % per_unit != 0) {
    fail("rank {} does not divide its {} filters", per_unit, filters[0]);
  }
  const State history(call, state, {-1, filters[0], filters[1]});
  Name newest = graph.add("Gemm", {call.real(signal), call.real(feature_weights)}, {{"transB", 1}});
  newest = call.dequantised(call.quantised(newest, call.input(state)), call.input(state));
  const Name window =
      graph.concat({graph.slice(history.value(), 2, 1, past_end), graph.unsqueeze(newest, 2)}, 2);
  history.update(window);
  const Name terms = graph.reshape(graph.add("Mul", {window, call.real(time_weights)}),
                                   {0, filters[0] / per_unit, -1});
  Name y = graph.add("ReduceSum", {terms, graph.integers({2})}, {{"keepdims", 0}});
  if (call.has_input(bias)) y = graph.add("Add", {y, float_bias(call, state, time_weights, bias)});
  // TFLite's integer kernel applies no activation beyond its output's range.
  return {quantisation_of(call.output()) ? call.quantised(y) : call.activated(y, activation)};
}

constexpr Operator recurrent_table[] = {
    {"LSTM", lstm_step, 14},
    {"RNN", rnn_step, 7},
    {"SVDF", low_rank_filter, 6},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", lstm_sequence, 71},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", rnn_sequence, 31},
};

}  // namespace

Operators recurrent_operators() { return recurrent_table; }

}  // namespace runnel::tflite
