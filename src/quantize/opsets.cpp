#include <algorithm>

#include "graph/fail.h"
#include "quantize/prepare.h"
#include "quantize/tensor_facts.h"

namespace runnel::quantiser {
namespace {

/// Older opsets broadcast by other rules.
constexpr int oldest_opset = 7;

/// An attribute that opset 13 takes as an input.
struct MovedAttribute {
  std::string_view op, name;
  size_t input;
};

constexpr MovedAttribute moved_attributes[] = {
    {"Clip", "min", 1},       {"Clip", "max", 2},       {"Dropout", "ratio", 1},
    {"Pad", "pads", 1},       {"Pad", "value", 2},      {"ReduceSum", "axes", 1},
    {"Slice", "starts", 1},   {"Slice", "ends", 2},     {"Slice", "axes", 3},
    {"Split", "split", 1},    {"Squeeze", "axes", 1},   {"TopK", "k", 1},
    {"Unsqueeze", "axes", 1}, {"Upsample", "scales", 1}};

Tensor as_tensor(const Attribute& attribute, DataType real_type) {
  if (const auto* real = std::get_if<float>(&attribute))
    return Tensor::scalar(*real).cast(real_type);
  if (const auto* integer = std::get_if<int64_t>(&attribute))
    return Tensor::of<int64_t>({1}, {*integer});
  if (const auto* reals = std::get_if<std::vector<float>>(&attribute))
    return Tensor::of({std::ssize(*reals)}, *reals);
  if (const auto* integers = std::get_if<Shape>(&attribute))
    return Tensor::of({std::ssize(*integers)}, *integers);
  fail("an attribute has the wrong type");
}

/// `x` is the node's first input, where that is known.
void move_attributes(Editor& editor, SourceNode& node, Value x) {
  for (const auto& [op, name, input] : moved_attributes) {
    const auto found = node.attributes.find(name);
    if (op != node.op || found == node.attributes.end()) continue;
    const DataType real_type = x && op != "Dropout" ? x.type() : DataType::float32;
    node.inputs.resize(std::max(node.inputs.size(), input + 1));
    node.inputs[input] = editor.add_constant(fmt::format("{}/{}", display_name(node), name),
                                             as_tensor(found->second, real_type));
    node.attributes.erase(found);
  }
}

/// The old Softmax runs over all the axes from `axis` on.
void add_softmax(Editor& editor, SourceNode node, Value x) {
  const auto axis = attribute_or<int64_t>(node, "axis", 1);
  node.attributes["axis"] = int64_t{-1};
  if (axis == -1 || (x && axis == x.rank() - 1)) return editor.add(std::move(node));
  const std::string output = node.outputs[0], rows = editor.fresh(output + "_rows");
  const std::string shape = editor.add("Shape", node.inputs, editor.fresh(output + "_shape"));
  node.inputs = {
      editor.add("Flatten", node.inputs, editor.fresh(output + "_flat"), {{"axis", axis}})};
  node.outputs = {rows};
  editor.add(std::move(node));
  editor.add("Reshape", {rows, shape}, output);
}

/// The old nearest-neighbour Resize rounds up on an axis that shrinks, and down on one that grows.
bool shrinks(const SourceNode& node, Value x, Value y) {
  if (!x || !y || attribute_or<std::string>(node, "mode", "nearest") != "nearest") return false;
  if (std::ranges::equal(x.shape(), y.shape(), std::less_equal())) return false;
  if (std::ranges::equal(x.shape(), y.shape(), std::greater_equal())) return true;
  unsupported("{}: it both grows and shrinks, which opset {} rounds otherwise", describe(node),
              least_opset);
}

void restate(Editor& editor, SourceNode node, const TensorFacts& facts) {
  const int opset = std::exchange(node.opset, least_opset);
  if ((opset < oldest_opset && node.op != "Identity") || (opset < 9 && node.op == "Scan") ||
      attribute_or<int64_t>(node, "spatial", 1) == 0) {
    unsupported("{}: opset {} is too old to be raised to {}, which quantised models need",
                describe(node), opset, least_opset);
  }
  const Value x = facts.value(name_at(node.inputs, 0));
  move_attributes(editor, node, x);
  node.attributes.erase("spatial");
  if (node.op == "Scatter") node.op = "ScatterElements";
  if (node.op == "Upsample" || (node.op == "Resize" && opset < 11)) {
    node.op = "Resize";
    node.inputs = {node.inputs[0], "", name_at(node.inputs, 1)};
    node.attributes["coordinate_transformation_mode"] = std::string("asymmetric");
    node.attributes["nearest_mode"] =
        std::string(shrinks(node, x, facts.value(node.outputs[0])) ? "ceil" : "floor");
  }
  if (is_any_of(node, {"Softmax", "LogSoftmax"})) return add_softmax(editor, std::move(node), x);
  editor.add(std::move(node));
}

void restate_all(Editor& editor, std::vector<SourceNode> nodes, const TensorFacts& facts) {
  for (SourceNode& node : nodes) {
    edit_bodies(node, [&](SourceGraph& body) {
      Editor inner(body, editor);
      restate_all(inner, inner.take_nodes(), facts);
    });
    if (node.domain.empty()) {
      restate(editor, std::move(node), facts);
    } else {
      editor.add(std::move(node));
    }
  }
}

}  // namespace

void raise_opset(SourceGraph& graph, const Options& options) {
  if (opset_of(graph) >= least_opset) return;
  prune(graph);
  const TensorFacts facts(graph, options);
  Editor editor(graph);
  restate_all(editor, editor.take_nodes(), facts);
}

void lower_opset(SourceGraph& graph) {
  constexpr int safe_opset = 20;
  const auto needs_newer = [](const SourceNode& node) {
    return is_any_of(node, {"Expm1", "GroupNormalization", "HammingWindow", "RMSNormalization",
                            "Swish"}) ||
           node.attributes.contains("round_mode") ||
           (node.op == "Range" && !node.attributes.empty()) ||
           (node.op == "SpaceToDepth" && node.attributes.contains("mode")) ||
           attribute_or<std::string>(node, "reduction", "") == "mean" || !bodies_of(node).empty();
  };
  if (std::ranges::any_of(graph.nodes, needs_newer)) return;
  for (SourceNode& node : graph.nodes) node.opset = std::min(node.opset, safe_opset);
}

}  // namespace runnel::quantiser
