#include "ops/core/normalise.h"
#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

float epsilon_of(const Call& call) { return call.real("epsilon", 1e-5f); }

Value mean_square(Value x, const Axes& axes) { return mean(map(Function::square, x), axes); }

Value root_mean_square(Value x, const Axes& axes, float epsilon) {
  return map(Function::sqrt, mean_square(x, axes) + epsilon);
}

/// The kernel is for float32, so float64 is spelled out.
Value normalise_axis(Normalisation kind, Value x, int axis, float epsilon = 0) {
  if (x.type() == DataType::float32) return normalise(kind, x, axis, epsilon);
  if (kind == Normalisation::standard_score) x = x - mean(x, {axis});
  if (kind == Normalisation::standard_score || kind == Normalisation::root_mean_square) {
    return x / root_mean_square(x, {axis}, epsilon);
  }
  const Value shifted = x - reduce(Reduction::max, x, {axis});
  const Value exponential = map(Function::exp, shifted);
  const auto sum = [&](Value terms) { return reduce(Reduction::sum, terms, {axis}); };
  if (kind == Normalisation::softmax) return exponential / sum(exponential);
  // The total is 1 + excess, and rounding that would lose the logarithm of a near certainty.
  const Value peaks = cast(map(Function::equal, shifted, 0), x.type());
  return shifted - log_one_plus(sum(exponential - peaks) + (sum(peaks) - 1));
}

/// Normalises over every axis from `first`, taken together.
Value normalise_from(Normalisation kind, Value x, int first, float epsilon = 0) {
  return reshape(normalise_axis(kind, merge_axes(x, first, x.rank()), first, epsilon), x.shape());
}

template <Normalisation kind>
Operands softmax(const Call& call) {
  const Value x = call.floating_input(0);
  if (call.opset() < 13) return {normalise_from(kind, x, call.axis(x.rank(), 1))};
  return {normalise_axis(kind, x, call.axis(x.rank(), -1))};
}

/// An input with one element for each position along x's axis 1.
Value per_channel(const Call& call, size_t index, Value x) {
  const Value given = call.flag("spatial", true) ? vector_input(call, index, x.dim(1), "channels")
                                                 : call.input(index);
  return align_to_axis(cast(given, x.type()), 1, x.rank());
}

Operands batch_normalisation(const Call& call) {
  const Value input = call.floating_input(0);
  const Value x = input.rank() < 2 ? reshape(input, {input.size(), 1}) : input;
  Value centre = per_channel(call, 3, x), variance = per_channel(call, 4, x);
  Operands outputs(1);
  if (call.flag("training_mode")) {
    Axes others = axis_range(0, x.rank());
    others.erase(others.begin() + 1);
    const float momentum = call.real("momentum", 0.9f);
    const auto update = [&](Value& statistic, Value measured) {
      const Value running = statistic * momentum + measured * (1 - momentum);
      outputs.push_back(cast(reshape(running, {x.dim(1)}), call.input(3).type()));
      statistic = measured;
    };
    update(centre, mean(x, others));
    update(variance, mean_square(x - centre, others));
  }
  const Value scale = per_channel(call, 1, x) / map(Function::sqrt, variance + epsilon_of(call));
  const Value shift = per_channel(call, 2, x) - centre * scale;
  outputs[0] = reshape(x * scale + shift, input.shape());
  return outputs;
}

Operands instance_normalisation(const Call& call) {
  call.input_of_rank(0, 3);
  const Value x = call.floating_input(0);
  const Value scores = normalise_from(Normalisation::standard_score, x, 2, epsilon_of(call));
  return {scores * per_channel(call, 1, x) + per_channel(call, 2, x)};
}

Operands group_normalisation(const Call& call) {
  call.input_of_rank(0, 2);
  const Value x = call.floating_input(0);
  const int64_t groups = call.attribute<int64_t>("num_groups");
  if (groups < 1 || x.dim(1) % groups != 0) {
    fail("{} channels do not divide into {} groups", x.dim(1), groups);
  }
  const Value grouped = split_axis(x, 1, groups, x.dim(1) / groups);
  const Value scores = normalise_from(Normalisation::standard_score, grouped, 2, epsilon_of(call));
  // Before opset 21, the scale and the bias have an element for each group.
  const Value y = call.opset() < 21 ? scores : reshape(scores, x.shape());
  return {reshape(y * per_channel(call, 1, y) + per_channel(call, 2, y), x.shape())};
}

Operands layer_normalisation(const Call& call) {
  const Value x = call.floating_input(0);
  const int first = call.axis(x.rank(), -1);
  const Value scaled =
      normalise_from(Normalisation::standard_score, x, first, epsilon_of(call)) * call.input(1);
  Operand y = call.operand(0);
  y.tensor = call.has_input(2) ? scaled + call.input(2) : scaled;
  if (!call.wants(1) && !call.wants(2)) return {y};

  const Axes axes = axis_range(first, x.rank());
  const Value centre = mean(x, axes);
  const Value inverse_deviation = 1.0 / root_mean_square(x - centre, axes, epsilon_of(call));
  return {y, cast(centre, DataType::float32), cast(inverse_deviation, DataType::float32)};
}

Operands rms_normalisation(const Call& call) {
  const Value x = call.floating_input(0), scale = call.input(1);
  const Value y =
      normalise_from(Normalisation::root_mean_square, x, call.axis(x.rank(), -1), epsilon_of(call));
  return {cast(y, scale.type()) * scale};
}

Operands lp_normalisation(const Call& call) {
  const Value x = call.floating_input(0);
  const bool is_euclidean = call.integer("p", 2) == 2;
  const Value total =
      reduce(Reduction::sum, map(is_euclidean ? Function::square : Function::abs, x),
             {call.axis(x.rank(), -1)});
  const Value norm = is_euclidean ? map(Function::sqrt, total) : total;
  return {select(map(Function::equal, norm, 0), scalar_like(x, 0), x / norm)};
}

constexpr Operator normalisation_table[] = {
    {"BatchNormalization", batch_normalisation, 5, "epsilon momentum spatial training_mode",
     "The training outputs of opsets before 14 are refused."},
    {"GroupNormalization", group_normalisation, 3, "epsilon num_groups stash_type=1"},
    {"InstanceNormalization", instance_normalisation, 3, "epsilon"},
    {"LayerNormalization", layer_normalisation, 3, "axis epsilon stash_type=1", "",
     Operator::no_input},
    {"LogSoftmax", softmax<Normalisation::log_softmax>, 1, "axis"},
    {"LpNormalization", lp_normalisation, 1, "axis p=1|2"},
    {"RMSNormalization", rms_normalisation, 2, "axis epsilon stash_type=1", "", 1},
    {"Softmax", softmax<Normalisation::softmax>, 1, "axis"},
};

}  // namespace

Family normalisation_family() { return {"Normalisation", normalisation_table}; }

}  // namespace runnel::onnx
