// The primitives that are one ONNX operator, or nearly.
#include <array>
#include <limits>

#include "formats/export/exporter.h"
#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/normalise.h"
#include "ops/core/quantise.h"
#include "ops/core/reduce.h"
#include "ops/core/view.h"

namespace runnel::exporting {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

Attributes along(int axis) { return {{"axis", int64_t{axis}}}; }

std::string write_slice(Exporter& out, const Slice& cut, Value x) {
  const int64_t end = cut.start + (cut.count - 1) * cut.step + (cut.step > 0 ? 1 : -1);
  return out.add("Slice", {out.name_of(x), out.integers({cut.start}),
                           out.integers({end < 0 ? std::numeric_limits<int64_t>::min() : end}),
                           out.integers({cut.axis}), out.integers({cut.step})});
}

std::string write_unfold(Exporter& out, const Unfold& unfolded, Value windows) {
  const auto [size, hop, dilation] = unfolded.window;
  Tensor places(DataType::int64, {windows.dim(unfolded.axis), size});
  int64_t index = 0;
  for (int64_t& place : places.values<int64_t>()) {
    place = index / size * hop + index % size * dilation;
    ++index;
  }
  const std::string taps =
      out.add("Gather", {out.name_of(windows.input()), out.constant(places)}, along(unfolded.axis));
  return out.transposed(taps, moved_last(axis_range(0, windows.rank()), {unfolded.axis + 1}));
}

std::string write_normalise(Exporter& out, const Normalise& op, Value x) {
  if (op.kind == Normalisation::softmax)
    return out.add("Softmax", {out.name_of(x)}, along(op.axis));
  if (op.kind == Normalisation::log_softmax) {
    return out.add("LogSoftmax", {out.name_of(x)}, along(op.axis));
  }
  if (op.kind == Normalisation::standard_score) {
    if (op.axis == x.rank() - 1) {
      const Value ones = filled(x.graph(), x.type(), {x.dim(-1)}, 1);
      return out.add("LayerNormalization", {out.name_of(x), out.name_of(ones)},
                     {{"epsilon", op.epsilon}});
    }
    x = x - mean(x, {op.axis});
  }
  return out.name_of(x / map(Function::sqrt, mean(x * x, {op.axis}) + op.epsilon));
}

std::string write_scatter(Exporter& out, const Scatter& op, const Values& inputs) {
  static constexpr std::array reductions = {"add", "max", "min", "mul"};
  const Value indices = unsqueeze(cast(inputs[1], DataType::int64), 1);
  const std::string reduction =
      op.reduction ? reductions[static_cast<size_t>(*op.reduction)] : "none";
  return out.add("ScatterND",
                 {out.name_of(inputs[0]), out.name_of(indices), out.name_of(inputs[2])},
                 {{"reduction", reduction}});
}

std::string write_single(Exporter& out, Node& node) {
  const Value x = node.inputs[0], y = node.output();
  if (node.as<Reshape>() != nullptr) return out.reshaped(out.name_of(x), y.shape());
  if (const auto* op = node.as<Transpose>()) return out.transposed(out.name_of(x), op->permutation);
  if (const auto* op = node.as<Slice>()) return write_slice(out, *op, x);
  if (const auto* op = node.as<Unfold>()) return write_unfold(out, *op, y);
  if (const auto* op = node.as<Normalise>()) return write_normalise(out, *op, x);
  if (const auto* op = node.as<Scatter>()) return write_scatter(out, *op, node.inputs);
  if (const auto* op = dynamic_cast<const Conversion*>(node.op.get()))
    return out.name_of(op->in_floats(x));

  Names inputs;
  for (const Value input : node.inputs) inputs.push_back(out.name_of(input));
  if (const auto* op = node.as<Concat>()) return out.add("Concat", inputs, along(op->axis));
  if (const auto* op = node.as<Gather>()) return out.add("Gather", inputs, along(op->axis));
  if (node.as<Broadcast>() != nullptr)
    return out.add("Expand", {inputs[0], out.integers(y.shape())});
  if (node.as<Cast>() != nullptr)
    return out.add("Cast", inputs, {{"to", static_cast<int64_t>(y.type())}});
  if (const auto* op = node.as<CumulativeSum>()) {
    return out.add("CumSum", {inputs[0], out.constant(Tensor::scalar<int64_t>(op->axis))});
  }
  if (const auto* op = node.as<Reduce>()) {
    if (y.type() == DataType::boolean) {
      // ONNX reduces bool only from opset 20.
      const Value numbers = cast(node.inputs[0], DataType::float32);
      return out.name_of(cast(reduce(op->reduction, numbers, op->axes), y.type()));
    }
    static constexpr std::array names = {"ReduceSum", "ReduceMax", "ReduceMin", "ReduceProd"};
    return out.add(names[static_cast<size_t>(op->reduction)],
                   {inputs[0], out.integers({op->axes.begin(), op->axes.end()})});
  }
  unsupported("node \"{}\" ({}) cannot be written as ONNX", node.origin->name, node.origin->op);
}

}  // namespace

Names write_simple(Exporter& exporter, Node& node) {
  const auto* top = node.as<TopK>();
  if (top == nullptr) return {write_single(exporter, node)};
  return exporter.add_node("TopK",
                           {exporter.name_of(node.inputs[0]), exporter.integers({top->count})},
                           {{"axis", int64_t{top->axis}}, {"largest", int64_t{top->largest}}}, 2);
}

}  // namespace runnel::exporting
