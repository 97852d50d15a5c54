// Recurrent layers: ONNX's own nodes where they can say the cell, and otherwise Runnel's.
#include <algorithm>

#include "api/builder/writer.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"

namespace runnel::builder {
namespace {

using layers::Recurrent;
using Cell = Recurrent::Cell;

/// Where the user's layout has each of ONNX's gates.
Axes gate_order(Cell cell, bool is_keras) {
  if (cell == Cell::simple) return {0};
  if (cell == Cell::lstm) return {0, 3, 1, 2};
  return is_keras ? Axes{0, 1, 2} : Axes{1, 0, 2};
}

void check_options(const Recurrent& layer) {
  if (layer.cell != Cell::lstm && (is_given(layer.projection) || is_given(layer.peepholes)))
    fail("only an LSTM has a projection or peepholes");
  if (layer.update_gate != "state" && layer.update_gate != "candidate")
    fail("its update_gate is \"{}\", but must be state or candidate", layer.update_gate);
  if (layer.cell != Cell::gru && (layer.reset_after || layer.update_gate != "state"))
    fail("only a GRU has reset_after or update_gate");
  if (layer.cell == Cell::simple && layer.recurrent_activation.function != "sigmoid")
    fail("a simple cell has no gates, and so no recurrent_activation");
  if (layer.go_backwards && layer.reverse) fail("it takes go_backwards or reverse, not both");
}

Attributes activations_of(const Recurrent& layer) {
  Names names;
  std::vector<float> alphas, betas;
  const auto add = [&](const layers::Activation& activation) {
    const float slope = checked_slope(activation);
    const std::string& function = activation.function;
    if (activation.max_value || activation.threshold != 0)
      unsupported("a cell's activation has no max_value or threshold");
    if (function == "sigmoid" || function == "tanh") {
      names.emplace_back(function == "tanh" ? "Tanh" : "Sigmoid");
    } else if (function == "relu" || function == "leaky_relu") {
      names.emplace_back(slope == 0 ? "Relu" : "LeakyRelu");
      if (slope != 0) alphas.push_back(slope);
    } else if (function == "linear" || function == "hard_sigmoid") {
      names.emplace_back(function == "linear" ? "Affine" : "HardSigmoid");
      alphas.push_back(function == "linear" ? 1 : slope);
      betas.push_back(function == "linear" ? 0 : 0.5f);
    } else {
      fail(
          "a cell has no activation \"{}\"; it has linear, relu, leaky_relu, sigmoid, tanh and "
          "hard_sigmoid",
          function);
    }
  };
  if (layer.cell != Cell::simple) add(layer.recurrent_activation);
  add(layer.activation);
  if (layer.cell == Cell::lstm) add(layer.activation);
  Attributes attributes = {{"activations", names}};
  if (!alphas.empty()) attributes["activation_alpha"] = alphas;
  if (!betas.empty()) attributes["activation_beta"] = betas;
  return attributes;
}

/// One layer's weights, checked and in ONNX's layout for one direction.
class CellWeights {
 public:
  CellWeights(Writer& out, const Recurrent& layer, int64_t features)
      : out_(out), order(gate_order(layer.cell, out.is_keras())) {
    const auto gates = std::ssize(order);
    const Value given = out.weights("recurrent_kernel", layer.recurrent_kernel);
    const int64_t rows = given.rank() == 2 ? given.dim(out.is_keras() ? 1 : 0) : 0;
    units = rows / gates;
    width = rows > 0 && is_given(layer.projection) ? given.dim(out.is_keras() ? 0 : 1) : units;
    if (rows == 0 || rows % gates != 0 || given.size() != rows * width) {
      fail("its recurrent_kernel has shape {}, but must be {}", to_string(given.shape()),
           out.is_keras() ? fmt::format("[units, {} * units]", gates)
                          : fmt::format("[{} * units, units]", gates));
    }
    recurrence = matrix("recurrent_kernel", layer.recurrent_kernel, rows, width);
    if (is_given(layer.kernel)) {
      kernel = matrix("kernel", layer.kernel, rows, features);
    } else if (features != rows) {
      fail("with no kernel its input must be projected to {} features already, not {}", rows,
           features);
    }
    if (is_given(layer.projection))
      projection = matrix("projection", layer.projection, width, units);
    if (is_given(layer.peepholes))
      peepholes = ops::reshape(
          reordered(out.weights("peepholes", layer.peepholes, Shape{3, units}), {0, 2, 1}, 1),
          {3 * units});
    read_biases(layer, rows);
  }

  /// For an activation with f(-x) = 1 - f(x), this makes the update gate the other's share.
  void negate_update_gate() { negates_update_ = true; }

  /// `weights` has a block of rows for each gate.
  Value in_onnx_order(Value weights) const {
    if (!weights) return {};
    const Value ordered = reordered(weights, order, units);
    if (!negates_update_) return ordered;
    return ops::replace_slice(ordered, 0, 0,
                              ops::map(ops::Function::negate, ops::slice(ordered, 0, 0, units)));
  }

 private:
  static Value reordered(Value weights, const Axes& blocks, int64_t rows) {
    Values parts;
    for (const int block : blocks) parts.push_back(ops::slice(weights, 0, block * rows, rows));
    return ops::concat(parts, 0);
  }

  Value matrix(std::string_view role, const layers::Matrix& given, int64_t rows, int64_t columns) {
    if (!out_.is_keras()) return out_.weights(role, given, Shape{rows, columns});
    return ops::transpose(out_.weights(role, given, Shape{columns, rows}), {1, 0});
  }

  void read_biases(const Recurrent& layer, int64_t rows) {
    bias = recurrent_bias = ops::filled(recurrence.graph(), DataType::float32, {rows}, 0);
    if (is_given(layer.recurrent_bias))
      recurrent_bias = out_.weights("recurrent_bias", layer.recurrent_bias, Shape{rows});
    if (!is_given(layer.bias)) return;
    const Value given = out_.weights("bias", layer.bias);
    const bool is_alone = !is_given(layer.recurrent_bias);
    if (given.shape() == Shape{rows}) {
      has_single_bias = is_alone;
    } else if (is_alone && given.shape() == Shape{2, rows}) {
      recurrent_bias = ops::take(given, 0, 1);
    } else if (is_alone && layer.cell == Cell::gru && given.shape() == Shape{4, units}) {
      recurrent_bias = ops::pad(ops::take(given, 0, 3), 0, 2 * units, 0);
    } else {
      fail("its bias has shape {}, but must be [{}]{}", to_string(given.shape()), rows,
           is_alone ? fmt::format(" or [2, {}]", rows) : "");
    }
    bias = ops::slice(ops::reshape(given, {given.size()}), 0, 0, rows);
  }

  Writer& out_;
  bool negates_update_ = false;

 public:
  Axes order;
  int64_t units = 0;
  /// Of the hidden state.
  int64_t width = 0;
  Value kernel, recurrence, bias, recurrent_bias, projection, peepholes;
  bool has_single_bias = false;
};

/// What the layers of a stack, or of both directions, share.
class Runner {
 public:
  explicit Runner(Writer& out) : out_(out), x_(out.float_input(3)) {
    if (x_.rank() != 3)
      fail("it takes [batch, time, features], but \"{}\" has shape {}", x_.name,
           to_string(x_.shape));
    if (out.lengths) {
      if (out.lengths->type != DataType::int64)
        check("lengths", *out.lengths, {x_.shape[0]}, DataType::int32);
      check("lengths", *out.lengths, {x_.shape[0]}, out.lengths->type);
      lengths_ =
          out.add("Cast", {out.lengths->name}, {{"to", static_cast<int64_t>(DataType::int32)}});
    }
    if (out.attention) {
      const bool is_column = out.attention->rank() == 3;
      check("attention", *out.attention,
            is_column ? with_size(x_.shape, 2, 1) : Shape{x_.shape[0], x_.shape[1]});
      attention_ =
          out.transpose(is_column ? squeezed(out.attention->name, 2) : out.attention->name, {1, 0});
    }
  }

  /// `side` tells the states of one direction from the other's.
  Flow run(std::span<const Recurrent> stack, std::string_view side = "", bool is_backward = false) {
    if (stack.empty())
      fail("it has no {}layers", side.empty() ? "" : is_backward ? "backward " : "forward ");
    // Sequences are [time, batch, features] from here on.
    Flow y = {out_.transpose(x_.name, {1, 0, 2}), x_.type, x_.shape};
    fixed_length(x_, 2, "number of features");
    for (size_t index = 0; index < stack.size(); ++index) {
      Recurrent layer = stack[index];
      if (!side.empty()) {
        if (!is_backward && (layer.go_backwards || layer.reverse))
          fail("its forward layer goes backwards");
        if (is_backward && layer.stateful) fail("its backward layer cannot be stateful");
        std::tie(layer.go_backwards, layer.reverse) = std::pair(false, is_backward);
      }
      layer.return_sequences |= index + 1 < stack.size();
      const std::string place =
          fmt::format("{}{}", side, stack.size() > 1 ? fmt::format(".{}", index) : "");
      const auto step = [&] { return run_layer(layer, y, place); };
      y = place.empty() ? step() : located([&] { return "part " + place.substr(1); }, step);
    }
    if (y.rank() == 3) y.name = out_.transpose(y.name, {1, 0, 2});
    return y;
  }

  void check_all_states_taken() const {
    if (!out_.initial_state.empty() && states_taken_ != out_.initial_state.size())
      fail("it has {} states, but {} initial states are given", states_taken_,
           out_.initial_state.size());
  }

 private:
  struct State {
    std::string suffix;
    int64_t size;
    /// [batch, size], or empty for zeros.
    Name initial{};
  };

  static void check(std::string_view role, const Flow& given, const Shape& shape,
                    DataType type = DataType::float32) {
    if (given.type == type && std::ranges::equal(given.shape, shape, agree)) return;
    fail("its {} \"{}\" is {} {}, but must be {} {}", role, given.name, name_of(given.type),
         to_string(given.shape), name_of(type), to_string(shape));
  }
  Name squeezed(const Name& x, int64_t axis) {
    return out_.add("Squeeze", {x, out_.integers({axis})});
  }
  Name unsqueezed(const Name& x, int64_t axis) {
    return x.empty() ? x : out_.add("Unsqueeze", {x, out_.integers({axis})});
  }

  State state_of(const Recurrent& layer, std::string suffix, int64_t size) {
    State state{std::move(suffix), size};
    if (layer.stateful) {
      if (!out_.initial_state.empty()) fail("a stateful layer takes no initial state");
      state.initial = out_.fresh(state.suffix.substr(1));
      const Tensor zeros(DataType::float32,
                         {fixed_length(x_, 0, "batch, in a stateful layer,"), size});
      out_.part.variables.push_back({state.initial, state.initial + "_next", zeros});
    } else if (states_taken_++ < out_.initial_state.size()) {
      const Flow& given = out_.initial_state[states_taken_ - 1];
      check("initial state", given, {x_.shape[0], size});
      state.initial = given.name;
    }
    return state;
  }

  /// Passes on a final state, which the node gives with an axis of directions.
  Name keep(const Recurrent& layer, const State& state, const Name& from_node) {
    Name last = squeezed(from_node, 0);
    if (!lengths_.empty() && !state.initial.empty()) {
      // The node gives zeros for a row with no steps.
      const Name has_steps = out_.add("Cast", {unsqueezed(lengths_, 1)},
                                      {{"to", static_cast<int64_t>(DataType::boolean)}});
      last = out_.add("Where", {has_steps, last, state.initial});
    }
    if (layer.stateful) {
      out_.add("Identity", {last});
      out_.part.graph.nodes.back().outputs = {state.initial + "_next"};
    }
    if (layer.return_state)
      out_.extras.push_back(
          {state.suffix, {out_.add("Identity", {last}), x_.type, {x_.shape[0], state.size}}});
    return last;
  }

  Name projected_in_onnx_order(const Name& x, const Axes& order) {
    if (std::ranges::is_sorted(order)) return x;
    const Names gates = out_.add_node("Split", {x}, {{"axis", int64_t{2}}}, order.size());
    Names ordered;
    for (const int gate : order) ordered.push_back(gates[gate]);
    return out_.add("Concat", ordered, {{"axis", int64_t{2}}});
  }

  Flow run_layer(const Recurrent& layer, const Flow& x, const std::string& place) {
    check_options(layer);
    if (!attention_.empty() && layer.cell != Cell::gru) fail("only a GRU takes attention");
    CellWeights weights(out_, layer, x.shape[2]);
    Attributes attributes = activations_of(layer);
    attributes["hidden_size"] = weights.units;
    if (layer.go_backwards || layer.reverse) attributes["direction"] = std::string("reverse");
    if (layer.cell == Cell::gru) {
      attributes["linear_before_reset"] =
          int64_t{layer.reset_after.value_or(!out_.is_keras() || !weights.has_single_bias)};
    }
    bool is_standard = weights.kernel && !weights.projection && attention_.empty();
    if (layer.update_gate == "candidate") {
      is_standard = is_standard && layer.recurrent_activation.function.ends_with("sigmoid");
      if (is_standard) weights.negate_update_gate();
      if (!is_standard) attributes["update_gate"] = layer.update_gate;
    }

    std::vector<State> states = {state_of(layer, place + ".h", weights.width)};
    if (layer.cell == Cell::lstm) states.push_back(state_of(layer, place + ".c", weights.units));
    const auto stored = [&](std::string_view role, Value value) {
      return out_.constant(role, value ? ops::unsqueeze(value, 0) : value);
    };
    const Names operands = {
        weights.kernel ? x.name : projected_in_onnx_order(x.name, weights.order),
        stored("kernel", weights.in_onnx_order(weights.kernel)),
        stored("recurrent_kernel", weights.in_onnx_order(weights.recurrence)),
        stored("bias", ops::concat({weights.in_onnx_order(weights.bias),
                                    weights.in_onnx_order(weights.recurrent_bias)},
                                   0)),
        lengths_,
        unsqueezed(states[0].initial, 0),
        layer.cell == Cell::lstm ? unsqueezed(states[1].initial, 0) : attention_,
        stored("peepholes", weights.peepholes),
        stored("projection", weights.projection)};
    const char* op = layer.cell == Cell::simple ? "RNN" : layer.cell == Cell::gru ? "GRU" : "LSTM";
    const Names results = out_.add_node(op, operands, attributes, 1 + states.size());
    if (!is_standard) out_.use_own_domain();

    const Name last = keep(layer, states[0], results[1]);
    if (layer.cell == Cell::lstm) keep(layer, states[1], results[2]);
    if (!layer.return_sequences) return {last, x.type, {x.shape[0], weights.width}};
    Name sequence = squeezed(results[0], 1);
    if (layer.go_backwards) {
      sequence = out_.add("Slice", {sequence, out_.integers({-1}), out_.integers({INT64_MIN}),
                                    out_.integers({0}), out_.integers({-1})});
    }
    return {sequence, x.type, with_size(x.shape, 2, weights.width)};
  }

  Writer& out_;
  const Flow& x_;
  Name lengths_, attention_;
  size_t states_taken_ = 0;
};

}  // namespace

Flow write(Writer& out, const Recurrent& layer) { return write(out, layers::Stack{{layer}}); }

Flow write(Writer& out, const layers::Stack& layer) {
  const auto turns = [](const Recurrent& each) { return each.go_backwards; };
  if ((out.lengths || out.attention) && !layer.layers.empty() &&
      std::any_of(layer.layers.begin(), layer.layers.end() - 1, turns))
    fail("after go_backwards, the lengths and attention no longer line up; use reverse");
  Runner runner(out);
  const Flow y = runner.run(layer.layers);
  runner.check_all_states_taken();
  return y;
}

Flow write(Writer& out, const layers::Bidirectional& layer) {
  if (layer.merge != "concat" && layer.merge != "sum")
    fail("its merge is \"{}\", but must be concat or sum", layer.merge);
  Runner runner(out);
  const Flow forward = runner.run(layer.forward, ".forward");
  const Flow backward = runner.run(layer.backward, ".backward", true);
  runner.check_all_states_taken();
  if (forward.rank() != backward.rank()) fail("its directions differ in return_sequences");
  if (layer.merge == "sum" && forward.shape != backward.shape)
    fail("it cannot sum {} units and {}", forward.shape.back(), backward.shape.back());
  out.inputs = {forward, backward};
  return layer.merge == "sum" ? write(out, layers::Merge{}) : write(out, layers::Concatenate{});
}

}  // namespace runnel::builder
