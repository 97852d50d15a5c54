#include "compiler/channels/tracing.h"

#include <algorithm>
#include <numeric>

#include "ops/core/concat.h"
#include "ops/core/elementwise.h"
#include "ops/core/integer.h"
#include "ops/core/product.h"
#include "ops/core/reduce.h"
#include "ops/core/sparse_constant.h"

namespace runnel::channels {
namespace {

int rank_of(const Node& node) { return static_cast<int>(node.outputs[0].shape.size()); }

/// The longest axis that the weights have and the signal lacks.
std::optional<int> filter_axis(const Node& sum) {
  std::optional<int> longest;
  const Value filters = sum.inputs[weights];
  for (int axis = 0; axis < rank_of(sum); ++axis) {
    if (sum.inputs[signal].dim(axis) == 1 &&
        filters.dim(axis) > (longest ? filters.dim(*longest) : 1))
      longest = axis;
  }
  return longest;
}

/// A reshape may merge the channels with other axes, as flattening does, but not split them.
std::optional<Channels> reshaped(const Channels& channels, const Shape& from, const Shape& to) {
  for (const AxisGroup& group : reshape_groups(from, to)) {
    if (channels.axis >= group.from_end) continue;
    if (group.to_end != group.to_begin + 1) break;
    const int64_t run = element_count(
        std::span(from).subspan(channels.axis + 1, group.from_end - channels.axis - 1));
    Channels merged{group.to_begin, std::vector<int>(to[group.to_begin])};
    for (size_t i = 0; i < merged.labels.size(); ++i)
      merged.labels[i] = channels.labels[i / run % channels.labels.size()];
    return merged;
  }
  return {};
}

/// Whether each position along the axis is computed from the same position of the inputs alone.
bool works_along(const Node& node, int axis) {
  if (const auto* slice = node.as<ops::Slice>()) return slice->axis != axis;
  if (const auto* unfold = node.as<ops::Unfold>()) return unfold->axis != axis;
  if (const auto* concat = node.as<ops::Concat>()) return concat->axis != axis;
  if (const auto* reduce = node.as<ops::Reduce>())
    return !std::ranges::contains(reduce->axes, axis);
  if (ops::is_integer_sum(node)) return !node.inputs[weights] && axis < rank_of(node);
  return node.as<ops::Map>() != nullptr || node.as<ops::Cast>() != nullptr ||
         node.as<ops::Broadcast>() != nullptr || ops::integer_map_operands(node) > 0;
}

}  // namespace

bool is_weighted_sum(const Node& node) {
  const bool is_float = ops::is_product(node) && node.outputs[0].type == DataType::float32;
  return (is_float || ops::is_integer_sum(node)) && node.inputs[weights] &&
         node.inputs[weights].is_constant() && !ops::is_given_sparse(node.inputs[weights]);
}

std::span<const Value> aligned_inputs(const Node& node) {
  const size_t mapped = ops::integer_map_operands(node);
  return std::span(node.inputs).first(mapped > 0 ? mapped : node.inputs.size());
}

Trace::Trace(const Graph& graph, const std::vector<Node*>& live) {
  for (Node* node : live) {
    const bool is_sum = is_weighted_sum(*node);
    if (std::optional<Channels> result = is_sum ? follow_sum(*node) : follow(*node)) {
      by_value_.emplace(node->first_id, std::move(*result));
      continue;
    }
    for (size_t i = summed_by(*node) != nullptr ? 1 : 0; i < node->inputs.size(); ++i)
      pin(node->inputs[i]);
  }
  for (const NamedValue& output : graph.outputs) pin(output.value);
  for (auto& [id, channels] : by_value_) {
    for (int& label : channels.labels) label = root_of(label);
  }
  std::erase_if(by_value_,
                [](const auto& entry) { return std::ranges::max(entry.second.labels) == pinned; });
}

const Channels* Trace::find(int id) const {
  const auto found = by_value_.find(id);
  return found != by_value_.end() ? &found->second : nullptr;
}

bool Trace::starts_channels(const Node& node) const {
  const Channels* result = of_result(node);
  return result != nullptr && is_weighted_sum(node) && node.inputs[signal].dim(result->axis) == 1;
}

const Channels* Trace::summed_by(const Node& node) const {
  const Channels* input = is_weighted_sum(node) ? of(node.inputs[signal]) : nullptr;
  return input != nullptr && input->axis >= rank_of(node) ? input : nullptr;
}

std::optional<Channels> Trace::follow(Node& node) {
  const auto traced =
      std::ranges::find_if(node.inputs, [&](Value input) { return of(input) != nullptr; });
  if (traced == node.inputs.end()) return {};
  const Channels& input = *of(*traced);
  if (works_along(node, input.axis)) return joined(input, aligned_inputs(node));
  if (node.as<ops::Reshape>() != nullptr)
    return reshaped(input, traced->shape(), node.outputs[0].shape);
  if (const auto* transpose = node.as<ops::Transpose>())
    return Channels{inverse_permutation(transpose->permutation)[input.axis], input.labels};
  if (node.as<ops::Concat>() == nullptr) return {};

  Channels result{input.axis, {}};
  for (const Value part : node.inputs) {
    const Channels* channels = of(part);
    if (channels != nullptr && channels->axis != result.axis) return {};
    for (int64_t i = 0; i < part.dim(result.axis); ++i)
      result.labels.push_back(channels != nullptr ? channels->labels[i] : pinned);
  }
  return result;
}

std::optional<Channels> Trace::follow_sum(Node& node) {
  const Channels* input = summed_by(node) == nullptr ? of(node.inputs[signal]) : nullptr;
  const std::optional<int> axis = filter_axis(node);
  if (!axis) return input != nullptr ? joined(*input, node.inputs) : std::nullopt;
  if (input != nullptr) pin(node.inputs[signal]);

  Channels started{*axis, std::vector<int>(node.output().dim(*axis))};
  std::ranges::iota(started.labels, label_count());
  parents_.append_range(started.labels);
  return joined(std::move(started), std::span(node.inputs).subspan(bias));
}

/// `result`, if each operand has its channels, is repeated along them, or is a constant to cut.
std::optional<Channels> Trace::joined(Channels result, std::span<const Value> operands) {
  for (const Value operand : operands) {
    if (!operand || operand.is_constant()) continue;
    const Channels* other = of(operand);
    if (other != nullptr ? other->axis != result.axis : operand.dim(result.axis) > 1) return {};
    for (size_t i = 0; other != nullptr && i < other->labels.size(); ++i)
      unite(result.labels[i], other->labels[i]);
  }
  return result;
}

int Trace::root_of(int label) {
  while (parents_[label] != label) label = parents_[label] = parents_[parents_[label]];
  return label;
}

void Trace::unite(int first, int second) {
  const auto [least, most] = std::minmax({root_of(first), root_of(second)});
  parents_[most] = least;
}

void Trace::pin(Value value) {
  if (const Channels* channels = of(value)) {
    for (const int label : channels->labels) unite(label, pinned);
  }
}

}  // namespace runnel::channels
