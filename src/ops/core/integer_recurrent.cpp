#include <fmt/core.h>

#include <algorithm>

#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/dot_recurrent.h"
#include "ops/core/elementwise.h"
#include "ops/core/integer.h"
#include "ops/core/recurrent_lowering.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

/// Its inputs are RecurrentInputs, then the two vectors of multipliers.
struct IntegerRecurrent final : Op {
  explicit IntegerRecurrent(const IntegerLayer& settings) : layer(settings) {}

  std::string describe() const override {
    const auto& p = layer.params;
    return fmt::format("integer_{} shift={} input_zero={} hidden={}/{}",
                       Recurrent(p.equations, layer.reversed).describe(), p.sum_shift,
                       layer.input_zero_point, p.hidden_multiplier, p.hidden_zero_point);
  }

  Values apply(const Values& inputs) const override {
    return emit_all(std::make_shared<IntegerRecurrent>(*this), inputs,
                    RecurrentInputs::from(inputs).result_types(DataType::int8, DataType::int16));
  }

  void lower(Lowering& lowering, Node& node) const override {
    const RecurrentInputs in = RecurrentInputs::from(node.inputs);
    const auto scaling = [&](Value weights, int32_t zero_point, Value multipliers) {
      return stack(
          {weight_sums(weights, 1) * -(zero_point + lowering.geometry().byte_offset), multipliers},
          1);
    };
    const Value of_input = scaling(in.input_weights, layer.input_zero_point, node.inputs.end()[-2]);
    const Value of_state =
        scaling(in.recurrent_weights, layer.params.hidden_zero_point, node.inputs.back());

    kernels::IntegerRecurrentParams params = layer.params;
    Step step = layer_step(lowering, node, layer.reversed, params, in);
    const bool is_dense =
        std::ranges::count(params.forms, kernels::SparseForm::dense) == std::ssize(params.forms);
    if (lowering.geometry().dot_bytes > 0 && is_dense)
      return emit_with_dots(lowering, in, params, {of_input, of_state}, std::move(step));
    place_scaling(lowering, params, {of_input, of_state}, step);
    lowering.emit(params, std::move(step));
  }

  IntegerLayer layer;
};

}  // namespace

RecurrentOutputs integer_recurrent(const IntegerLayer& layer, const RecurrentInputs& inputs,
                                   Value input_multipliers, Value recurrent_multipliers) {
  Values all = inputs.values();
  all.insert(all.end(), {input_multipliers, recurrent_multipliers});
  const Values results = IntegerRecurrent(layer).apply(all);
  return {results[0], results[1], inputs.cell ? results[2] : Value()};
}

}  // namespace runnel::ops
