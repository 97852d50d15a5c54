#include "ops/core/quantise.h"

#include <algorithm>
#include <cmath>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

std::string describe_form(const Quantisation& form) {
  return fmt::format("{} scale={} zero_point={}", name_of(form.type), form.scale, form.zero_point);
}

void check(Value x, DataType expected, const Quantisation& form) {
  if (x.type() != expected || !form.is_supported()) {
    fail("cannot convert {} with {}", name_of(x.type()), describe_form(form));
  }
}

}  // namespace

bool Quantisation::is_supported() const {
  return (type == DataType::int8 || type == DataType::uint8 || type == DataType::int16) &&
         std::isnormal(scale) && scale > 0 && zero_point >= least() && zero_point <= most();
}

int32_t Quantisation::least() const { return type == DataType::uint8 ? 0 : -most() - 1; }
int32_t Quantisation::most() const {
  return type == DataType::uint8 ? UINT8_MAX : type == DataType::int8 ? INT8_MAX : INT16_MAX;
}
int32_t Quantisation::nearest(float real) const {
  return static_cast<int32_t>(std::clamp<double>(
      std::nearbyint(real / scale) + static_cast<double>(zero_point), least(), most()));
}

Value quantise(Value x, const Quantisation& quantisation) {
  check(x, DataType::float32, quantisation);
  const auto* inverse = x.made_by<Dequantise>();
  if (inverse != nullptr && inverse->quantisation == quantisation) return x.input();
  if (x.made_by<Broadcast>() != nullptr)
    return broadcast(quantise(x.input(), quantisation), x.shape());
  return emit(Quantise(quantisation), {x}, quantisation.type, x.shape());
}

Value dequantise(Value x, const Quantisation& quantisation) {
  check(x, quantisation.type, quantisation);
  if (x.size() == 0) return cast(x, DataType::float32);
  // Never folded at once: even small weights must keep the scale that they came with.
  return x.graph()
      .add_node(std::make_shared<Dequantise>(quantisation), {x}, {{DataType::float32, x.shape()}})
      .output();
}

void Conversion::lower(Lowering& lowering, Node& node) const {
  lowering.bind(node.output(), lowering.view(in_floats(node.inputs[0])));
}

std::string Quantise::describe() const { return "quantise " + describe_form(quantisation); }
Values Quantise::apply(const Values& inputs) const { return {quantise(inputs[0], quantisation)}; }
Value Quantise::in_floats(Value x) const {
  const Value steps = map(Function::round, x / quantisation.scale) + quantisation.zero_point;
  return cast(clamp(steps, quantisation.least(), quantisation.most()), quantisation.type);
}

std::string Dequantise::describe() const { return "dequantise " + describe_form(quantisation); }
Values Dequantise::apply(const Values& inputs) const {
  return {dequantise(inputs[0], quantisation)};
}
Value Dequantise::in_floats(Value x) const {
  // Windows repeat their input, so it is the input that is converted.
  const bool shows_all = x.made_by<Unfold>() != nullptr || x.made_by<Transpose>() != nullptr ||
                         x.made_by<Reshape>() != nullptr;
  if (shows_all && !x.is_constant()) return x.node().op->apply({in_floats(x.input())})[0];
  return (cast(x, DataType::float32) - quantisation.zero_point) * quantisation.scale;
}

}  // namespace runnel::ops
