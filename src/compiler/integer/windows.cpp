#include "compiler/passes.h"

#include <algorithm>
#include <ranges>

#include "compiler/integer/forms.h"
#include "compiler/rewrite.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/integer_windows.h"
#include "ops/core/view.h"
#include "ops/sparse/products.h"

namespace runnel {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the views.
using kernels::IntegerProductParams;

/// An axis of a product's operand, as steps along an axis of what it is a view of.
struct Walk {
  int axis;
  int64_t step;
};

/// How a product's operand indexes one axis of its source.
struct SourceAxis {
  /// Where index 0 is, which is negative in padding.
  int64_t origin = 0;
  bool is_padded = false;
  std::vector<Walk> walks;

  /// Adds the walks along another axis, whose steps are `step` of these.
  void take(const SourceAxis& other, int64_t step) {
    origin += other.origin * step;
    for (const Walk& walk : other.walks) walks.push_back({walk.axis, walk.step * step});
  }
};

struct Source {
  Value value;
  std::vector<SourceAxis> axes;
  std::optional<double> padding;
};

bool undo_reshape(const Source& from, Source& to) {
  const auto padded = [](const Source& source) {
    return std::ranges::count(source.axes, true, &SourceAxis::is_padded);
  };
  for (const AxisGroup& group : reshape_groups(to.value.shape(), from.value.shape())) {
    if (group.from_end != group.from_begin + 1) return false;
    SourceAxis& whole = to.axes[group.from_begin];
    whole.is_padded = group.to_end == group.to_begin + 1 && from.axes[group.to_begin].is_padded;
    int64_t step = 1;
    for (int axis = group.to_end; axis-- > group.to_begin; step *= from.value.dim(axis))
      whole.take(from.axes[axis], step);
  }
  return padded(to) == padded(from);
}

/// Undoes a slice or the hops of an unfold. Either may hide elements, so padding cannot follow.
bool undo_steps(const Source& from, Source& to, int axis, int64_t start, int64_t step) {
  std::copy_n(from.axes.begin(), to.axes.size(), to.axes.begin());
  to.axes[axis] = {.origin = start};
  to.axes[axis].take(from.axes[axis], step);
  return !from.axes[axis].is_padded && step > 0;
}

bool undo_padding(const Source& from, Source& to, const Concat& concat) {
  const Values& parts = from.value.node().inputs;
  const auto data = std::ranges::find(parts, false, &Value::is_constant);
  if (data == parts.end()) return false;
  for (auto part = parts.begin(); part != parts.end(); ++part) {
    if (part == data) continue;
    const std::optional<double> number = uniform_number(*part);
    if (!number || number != to.padding.value_or(*number)) return false;
    to.padding = number;
  }
  to.value = *data;
  to.axes = from.axes;
  to.axes[concat.axis].origin -= concat.starts[data - parts.begin()];
  to.axes[concat.axis].is_padded = true;
  return true;
}

/// The same elements, in terms of the input of the view or padding that makes `from`.
std::optional<Source> behind(const Source& from) {
  const Node& node = from.value.node();
  if (!node.op || node.inputs.empty()) return {};
  Source to = {node.inputs[0], std::vector<SourceAxis>(node.inputs[0].rank()), from.padding};
  bool found = false;
  if (const auto* transpose = node.as<Transpose>()) {
    for (size_t i = 0; i < to.axes.size(); ++i) to.axes[transpose->permutation[i]] = from.axes[i];
    found = true;
  } else if (const auto* slice = node.as<Slice>()) {
    found = undo_steps(from, to, slice->axis, slice->start, slice->step);
  } else if (const auto* unfold = node.as<Unfold>()) {
    found =
        undo_steps(from, to, unfold->axis, 0, unfold->window.hop) && !from.axes.back().is_padded;
    to.axes[unfold->axis].take(from.axes.back(), unfold->window.dilation);
  } else if (const auto* concat = node.as<Concat>()) {
    found = undo_padding(from, to, *concat);
  } else if (node.as<Reshape>() != nullptr) {
    found = undo_reshape(from, to);
  }
  return found ? std::optional(to) : std::nullopt;
}

/// What lies behind the first of a's unfolds and paddings, or `a` itself.
Source source_of(Value a) {
  std::optional<Source> source = Source{a, std::vector<SourceAxis>(a.rank())};
  for (int axis = 0; axis < a.rank(); ++axis) {
    if (a.dim(axis) > 1) source->axes[axis].walks = {{axis, 1}};
  }
  Source found = *source;
  for (int depth = 0; source && depth < integer::max_depth; ++depth) {
    const bool matters =
        source->value.made_by<Unfold>() != nullptr || source->value.made_by<Concat>() != nullptr;
    source = behind(*source);
    if (source && matters) found = *source;
  }
  return found;
}

/// Makes each list of axes one axis. Those in no list have length 1.
Value regrouped(Value x, const std::vector<Axes>& groups) {
  Axes order = axis_range(0, x.rank());
  Shape shape;
  for (const Axes& group : groups) {
    order = moved_last(order, group);
    shape.push_back(count_over(x.shape(), group));
  }
  return reshape(transpose(x, order), shape);
}

/// Sorts the axes of an integer sum into those of `IntegerWindows`.
class WindowMatch {
 public:
  WindowMatch(Values inputs, int result_rank) : inputs_(std::move(inputs)), rank_(result_rank) {}

  std::optional<Value> rewritten(const Source& source, const IntegerProductParams& params) {
    if (!split_source(source)) return {};
    choose_windows();
    IntegerWindows op;
    op.params = params;
    op.padding = static_cast<int8_t>(source.padding.value_or(0));
    // For y and x: the axis of the split source, and those of the sum.
    Axes places[2], pixels[2], taps[2];
    for (size_t i = 0, slot = 2 - window_count(); i < parts_.size(); ++i) {
      if (!parts_[i].is_window) continue;
      (slot == 0 ? op.y : op.x) = window_of(parts_[i], pixels[slot], taps[slot]);
      places[slot++] = {static_cast<int>(i)};
    }
    const auto [batch_parts, batch] = plain_axes(Role::pixel);
    const auto [group_parts, groups] = plain_axes(Role::group);
    const auto [channel_parts, channels] = plain_axes(Role::depth);
    if (!params.has_b && (!channels.empty() || groups.empty())) return {};
    Axes filters = axis_range(0, rank_);
    std::erase_if(filters, [&](int axis) { return a().dim(axis) > 1; });

    Shape split;
    for (const Part& part : parts_) split.push_back(part.size);
    Values inputs = {regrouped(reshape(source.value, split),
                               {batch_parts, places[0], places[1], group_parts, channel_parts}),
                     regrouped(weights(), {groups, filters, taps[0], taps[1], channels})};
    const Shape per_filter(weights().shape().begin(), weights().shape().begin() + rank_);
    for (const Value input : inputs_ | std::views::drop(2)) {
      if (input && broadcast_shapes(input.shape(), per_filter) != per_filter) return {};
      inputs.push_back(input ? regrouped(broadcast(input, per_filter), {groups, filters}) : input);
    }
    Axes order = axis_range(0, rank_);
    for (const Axes& axes : {batch, pixels[0], pixels[1], groups, filters})
      order = moved_last(order, axes);
    const Shape shape = permuted(broadcast_shapes(a().shape(), weights().shape()), order);
    return transpose(reshape(op.apply(inputs)[0], shape), inverse_permutation(order));
  }

 private:
  enum class Role { pixel, group, depth };

  /// An axis of the source. Unless it has windows, it is just one axis of the sum.
  struct Part {
    int64_t size;
    SourceAxis along;
    bool is_window;
  };

  Value a() const { return inputs_[IntegerProductParams::a]; }
  Value weights() const { return inputs_[IntegerProductParams::b]; }
  Role role_of(const Walk& walk) const {
    if (walk.axis >= rank_) return Role::depth;
    return weights().dim(walk.axis) > 1 ? Role::group : Role::pixel;
  }
  bool is_plain(const Part& part, Role role) const {
    return !part.is_window && role_of(part.along.walks[0]) == role;
  }
  size_t window_count() const { return std::ranges::count(parts_, true, &Part::is_window); }

  bool split_source(const Source& source) {
    for (int axis = 0; axis < source.value.rank(); ++axis) {
      SourceAxis along = source.axes[axis];
      std::ranges::sort(along.walks, std::greater(), &Walk::step);
      const auto count = [&](Role role) {
        return std::ranges::count(along.walks, role,
                                  [&](const Walk& walk) { return role_of(walk); });
      };
      int64_t rest = source.value.dim(axis);
      for (const Walk& walk : along.walks)
        rest = rest == walk.step * a().dim(walk.axis) ? walk.step : 0;
      const bool has_windows = count(Role::pixel) == 1 && count(Role::depth) == 1;
      if (rest == 1 && along.origin == 0 && !(has_windows && along.walks.size() == 2)) {
        for (const Walk& walk : along.walks)
          parts_.push_back({a().dim(walk.axis), {.walks = {{walk.axis, 1}}}, false});
      } else {
        if (count(Role::group) > 0 || count(Role::pixel) > 1 || count(Role::depth) > 1)
          return false;
        parts_.push_back({source.value.dim(axis), along, true});
      }
    }
    return window_count() <= 2;
  }

  /// A window axis takes any stride, whereas axes that are joined may need a copy. So spare ones go
  /// to the summed axes after the channels, then to the pixels.
  void choose_windows() {
    const Axes summed = plain_axes(Role::depth).second;
    const Shape& shape = weights().shape();
    const bool is_depthwise = !plain_axes(Role::group).first.empty() && shape[rank_] == 1;
    const int channel = summed.empty() || is_depthwise ? -1 : std::ranges::min(summed);
    for (const Role role : {Role::depth, Role::pixel}) {
      for (Part& part : parts_ | std::views::reverse) {
        if (window_count() < 2 && is_plain(part, role) && part.along.walks[0].axis != channel)
          part.is_window = true;
      }
    }
  }

  /// As axes of the split source, and of the sum.
  std::pair<Axes, Axes> plain_axes(Role role) const {
    std::pair<Axes, Axes> axes;
    for (int i = 0; i < std::ssize(parts_); ++i) {
      if (!is_plain(parts_[i], role)) continue;
      axes.first.push_back(i);
      axes.second.push_back(parts_[i].along.walks[0].axis);
    }
    return axes;
  }

  kernels::WindowAxis window_of(const Part& part, Axes& pixel, Axes& tap) const {
    kernels::WindowAxis window = {.inputs = part.size, .before = -part.along.origin};
    for (const Walk& walk : part.along.walks) {
      const bool is_tap = role_of(walk) == Role::depth;
      (is_tap ? tap : pixel) = {walk.axis};
      (is_tap ? window.taps : window.outputs) = a().dim(walk.axis);
      (is_tap ? window.dilation : window.hop) = walk.step;
    }
    return window;
  }

  Values inputs_;
  int rank_;
  std::vector<Part> parts_;
};

/// As a depthwise layer with weights of 1. A mean with no padding gains nothing by that.
std::optional<Value> pooling(Values inputs, int rank, IntegerProductParams params) {
  // After an integer sum's own first axis, and the batch.
  constexpr int channels = 2;
  const Value a = inputs[IntegerProductParams::a];
  const Source source = source_of(a);
  const bool gains = params.reduction == kernels::Reduction::max ||
                     (params.reduction == kernels::Reduction::sum && source.padding);
  if (!gains || source.value == a || rank <= channels || a.dim(channels) == 1) return {};
  Shape shape = a.shape();
  std::fill_n(shape.begin(), rank, 1);
  inputs[IntegerProductParams::b] =
      filled(a.graph(), DataType::int8, with_size(shape, channels, a.dim(channels)), 1);
  params.has_b = false;
  return WindowMatch(std::move(inputs), rank).rewritten(source, params);
}

}  // namespace

void use_window_kernels(Graph& graph, const kernels::Geometry& geometry) {
  rewrite(graph,
          [&](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            const IntegerProductParams* params = integer_sum_params(node);
            if (params == nullptr ||
                (params->rescales && !inputs[IntegerProductParams::bias].is_constant())) {
              return {};
            }
            const Shape& shape = node.outputs[0].shape;
            const auto rank = static_cast<int>(shape.size());
            if (!inputs[IntegerProductParams::b]) return pooling(inputs, rank, *params);
            if (is_sparse_integer_sum(inputs, shape, geometry)) return {};
            return WindowMatch(inputs, rank)
                .rewritten(source_of(inputs[IntegerProductParams::a]), *params);
          });
}

}  // namespace runnel
