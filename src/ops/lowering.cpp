#include "ops/lowering.h"

#include <algorithm>
#include <utility>

#include "graph/fail.h"
#include "ops/axis_hints.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"
#include "ops/weight_cache.h"
#include "plan/loops.h"

namespace runnel {
namespace {

/// Real chains of views and concatenations are a few nodes long; this bounds the recursion.
constexpr int max_look_ahead = 12;

bool is_evaluated(const Node& node) {
  return std::ranges::all_of(node.evaluated, [](const auto& tensor) { return tensor.has_value(); });
}

/// A reshape, transpose or reversal: a view that shows each element once.
bool is_undoable(const Node& node) {
  const auto* slice = node.as<ops::Slice>();
  return node.as<ops::Reshape>() != nullptr || node.as<ops::Transpose>() != nullptr ||
         (slice != nullptr && slice->count == node.inputs[0].dim(slice->axis));
}

/// The view of such a node's input, given that of its output.
std::optional<View> undone(const Node& node, const View& output) {
  if (const auto* reversal = node.as<ops::Slice>()) return reversal->view_of(output);
  if (const auto* transpose = node.as<ops::Transpose>()) {
    return output.transposed(inverse_permutation(transpose->permutation));
  }
  return output.reshaped(node.inputs[0].shape());
}

constexpr int word_bytes = 4;

/// The bytes of a copy's innermost loop, if they are one or two aligned words and so can move as
/// one element: groups of bytes being packed, or the pairs that upsampling makes.
std::optional<int> wider_element(const LoopList<2>& loops, int element_bytes, Operand from,
                                 Operand to) {
  const auto is_aligned = [](const auto& loop) {
    return (loop.stride[0] | loop.stride[1]) % word_bytes == 0;
  };
  if (loops.empty() || loops[0].stride[0] != element_bytes || loops[0].stride[1] != element_bytes ||
      (from.offset | to.offset) % word_bytes != 0 ||
      !std::all_of(loops.begin() + 1, loops.end(), is_aligned))
    return {};
  const int64_t bytes = loops[0].size * element_bytes;
  return bytes == word_bytes || bytes == 2 * word_bytes ? std::optional<int>(bytes) : std::nullopt;
}

/// A value to rearrange, and the views that lead from it to the value that is needed.
struct Rearrangement {
  Value source;
  int axis;
  std::vector<const ops::ViewOp*> views_reversed;
};

/// Overlapping windows repeat their input several times, so it is the input that gets copied.
Rearrangement cheapest_rearrangement(Value value, int axis) {
  Rearrangement best = {value, axis};
  for (Rearrangement next = best; next.views_reversed.size() < max_look_ahead;) {
    const std::optional<int> behind = axis_behind(next.source, next.axis);
    if (!behind) break;
    next.views_reversed.push_back(static_cast<const ops::ViewOp*>(next.source.node().op.get()));
    next.source = next.source.input();
    next.axis = *behind;
    if (next.source.size() < best.source.size()) best = next;
  }
  return best;
}

}  // namespace

bool Lowering::is_computed(const Node& node) const {
  return node.op && (!node.recipe || (weights_ == nullptr && !is_evaluated(node)));
}

void Lowering::lower(const Values& results, const std::vector<View>& destinations) {
  const std::vector<Node*> nodes =
      weights_ == nullptr
          ? nodes_behind(results,
                         [](const Node& node) { return node.recipe && is_evaluated(node); })
          : nodes_behind(results, [](const Node& node) { return node.recipe.has_value(); });
  for (Node* node : nodes) {
    for (size_t i = 0; i < node->inputs.size(); ++i) {
      if (node->inputs[i]) uses_[node->inputs[i].id()].push_back({node, i});
    }
  }
  for (size_t i = 0; i < results.size(); ++i) reserved_.emplace(results[i].id(), destinations[i]);
  for (Node* node : nodes) {
    if (is_computed(*node)) lower_node(*node);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].node().origin) origin_ = results[i].node().origin;
    copy(view(results[i]), destinations[i]);
  }
}

void Lowering::lower_body(const Graph& body, const std::vector<View>& arguments,
                          const std::vector<View>& destinations) {
  Lowering inner(plan_, weights_);
  inner.origin_ = origin_;
  for (size_t i = 0; i < arguments.size(); ++i) inner.bind(body.inputs[i].value, arguments[i]);
  inner.lower(values_of(body.outputs), destinations);
}

void Lowering::lower_node(Node& node) {
  if (views_.contains(node.first_id)) return;
  const auto outer_origin = std::exchange(origin_, node.origin);
  const auto graph_origin = std::exchange(node.graph->origin, node.origin);
  node.op->lower(*this, node);
  node.graph->origin = graph_origin;
  origin_ = outer_origin;
}

bool Lowering::is_used(Value value) const {
  return uses_.contains(value.id()) || reserved_.contains(value.id());
}

View Lowering::view(Value value) {
  if (const auto found = views_.find(value.id()); found != views_.end()) return found->second;
  if (is_computed(value.node())) {
    lower_node(value.node());
  } else if (value.made_by<ops::Broadcast>() != nullptr) {
    bind(value, view(value.input()).broadcast_to(value.shape()));
  } else {
    bind(value, constant_view(value));
  }
  return views_.at(value.id());
}

View Lowering::constant_view(Value constant) {
  auto elements = weights_ != nullptr ? weights_->elements_of(constant)
                                      : std::make_shared<const Tensor>(ops::evaluate(constant));
  plan_.buffers.push_back({Region::constants, elements->bytes().size(), 0, std::move(elements)});
  return dense_view(static_cast<int>(plan_.buffers.size()) - 1, constant.type(), constant.shape());
}

View Lowering::arranged(Value value, const Axes& order) {
  const bool folds = value.is_constant() && weights_ != nullptr;
  if (!folds) {
    if (View current = view(value); current.packs(order)) return current;
  }
  const Value ordered = ops::transpose(value, order);
  if (!copies_.contains(ordered.id())) {
    View packed;
    if (folds) {
      packed =
          ordered.made_by<ops::Broadcast>() != nullptr ? constant_view(ordered) : view(ordered);
    } else {
      packed = temporary(value.type(), ordered.shape());
      copy(view(value).transposed(order), packed);
    }
    copies_[ordered.id()] = std::move(packed);
  }
  return copies_[ordered.id()].transposed(inverse_permutation(order));
}

View Lowering::contiguous(Value value, int axis) {
  if (value.is_constant()) return arranged(value, moved_last(axis_range(0, value.rank()), {axis}));
  const View current = view(value);
  if (current.is_contiguous_along(axis)) return current;
  const auto [source, source_axis, views_reversed] = cheapest_rearrangement(value, axis);
  std::optional<View> result =
      arranged(source, moved_last(view(source).memory_order(), {source_axis}));
  for (auto op = views_reversed.rbegin(); result && op != views_reversed.rend(); ++op) {
    result = (*op)->view_of(*result);
  }
  return result ? *result : arranged(value, moved_last(current.memory_order(), {axis}));
}

int64_t Lowering::elements_to_rearrange(Value value, int axis) {
  if (value.is_constant() || view(value).is_contiguous_along(axis)) return 0;
  return cheapest_rearrangement(value, axis).source.size();
}

/// `wish` is how the producer would lay the value out, and `packed` the part of that it must have.
std::optional<View> Lowering::destination(Value value, const View& wish, const Axes& packed,
                                          int depth) {
  if (const auto found = reserved_.find(value.id()); found != reserved_.end()) return found->second;
  const auto uses = uses_.find(value.id());
  if (uses == uses_.end() || depth == max_look_ahead) return {};
  for (const auto& [node, input] : uses->second) {
    const Value next = node->output();
    std::optional<View> place;
    if (const auto* concat = node->as<ops::Concat>()) {
      if (!reserved_.contains(next.id())) {
        const Axes order = wish.memory_order();
        place =
            destination(next, packed_view(-1, next.type(), next.shape(), order), packed, depth + 1);
        const int innermost = order.back();
        if (!place || (wish.shape[innermost] > 1 && !place->is_contiguous_along(innermost))) {
          place = temporary(next.type(), next.shape(), order);
        }
        reserved_[next.id()] = *place;
      }
      place =
          reserved_[next.id()].sliced(concat->axis, concat->starts[input], value.dim(concat->axis));
    } else if (is_undoable(*node)) {
      const std::optional<View> next_wish =
          static_cast<const ops::ViewOp&>(*node->op).view_of(wish);
      if (next_wish) place = destination(next, *next_wish, {}, depth + 1);
      if (place) place = undone(*node, *place);
    }
    if (place && place->packs(packed)) return place;
  }
  return {};
}

View Lowering::allocate(Value value, const Axes& order, int packed_axes) {
  const Axes packed(order.end() - packed_axes, order.end());
  std::optional<View> place =
      destination(value, packed_view(-1, value.type(), value.shape(), order), packed, 0);
  if (!place || !place->packs(packed)) place = temporary(value.type(), value.shape(), order);
  bind(value, *place);
  return *place;
}

std::optional<int> Lowering::wanted_axis(Value value) const { return wanted_axis(value, 0); }

std::optional<int> Lowering::wanted_axis(Value value, int depth) const {
  if (const auto found = reserved_.find(value.id()); found != reserved_.end()) {
    const Shape& strides = found->second.strides;
    const auto unit = std::ranges::find(strides, 1);
    return unit == strides.end() ? std::optional<int>() : static_cast<int>(unit - strides.begin());
  }
  const auto uses = uses_.find(value.id());
  if (uses == uses_.end() || depth == max_look_ahead) return {};
  Node& user = *uses->second.front().node;
  if (const auto axis = axis_that_suits(user, geometry().lanes)) return axis;
  const bool keeps_axes = keeps_layout(user);
  if (!keeps_axes && ops::as_view(user) == nullptr) return {};
  const std::optional<int> axis = wanted_axis(user.output(), depth + 1);
  return !axis || keeps_axes ? axis : axis_behind(user.output(), *axis);
}

View Lowering::temporary(DataType type, const Shape& shape, const Axes& order) {
  plan_.buffers.push_back({Region::scratch, element_count(shape) * size_of(type)});
  return packed_view(static_cast<int>(plan_.buffers.size()) - 1, type, shape, order);
}

View Lowering::temporary(DataType type, const Shape& shape) {
  return temporary(type, shape, axis_range(0, static_cast<int>(shape.size())));
}

Step& Lowering::emit(Step step) {
  step.origin = origin_;
  return plan_.steps.emplace_back(std::move(step));
}

size_t Lowering::emit_jump(const std::optional<View>& unless) {
  emit({.kind = unless ? Step::Kind::jump_if_false : Step::Kind::jump,
        .operands = unless ? std::vector<Operand>{*unless} : std::vector<Operand>{}});
  return step_count() - 1;
}

void Lowering::copy(const View& from, const View& to) {
  if (from == to || element_count(to.shape) == 0) return;
  auto loops = loops_over<2>(to.shape, to.memory_order(), {from, to}, StrideUnit::bytes);
  kernels::CopyParams params;
  params.element_bytes = static_cast<int>(size_of(to.type));
  if (const auto bytes = wider_element(loops, params.element_bytes, from, to)) {
    params.element_bytes = *bytes;
    loops.erase(loops.begin());
  }
  params.columns = take_loop(loops, loops.begin());
  const auto adjacent = std::ranges::find(loops, params.element_bytes, [](const auto& loop) {
    return loop.stride[kernels::CopyParams::source];
  });
  const bool transposes =
      params.columns.stride[kernels::CopyParams::source] != params.element_bytes;
  params.rows = take_loop(loops, transposes && adjacent != loops.end() ? adjacent : loops.begin());
  assign(params.outer, loops);
  emit(params, {from, to}, to);
}

}  // namespace runnel
