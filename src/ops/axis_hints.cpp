#include "ops/axis_hints.h"

#include "ops/core/concat.h"
#include "ops/core/elementwise.h"
#include "ops/core/fused_map.h"
#include "ops/core/normalise.h"
#include "ops/core/product.h"
#include "ops/core/reduce.h"

namespace runnel {

std::optional<int> axis_behind(Value value, int axis) {
  if (const auto* transpose = value.made_by<ops::Transpose>()) return transpose->permutation[axis];
  if (const auto* unfold = value.made_by<ops::Unfold>()) {
    const bool within_window = axis == value.rank() - 1;
    const int64_t step = within_window          ? unfold->window.dilation
                         : axis == unfold->axis ? unfold->window.hop
                                                : 1;
    if (step == 1) return within_window ? unfold->axis : axis;
  } else if (value.made_by<ops::Reshape>() != nullptr) {
    for (const AxisGroup& group : reshape_groups(value.input().shape(), value.shape())) {
      if (group.to_end == axis + 1) return group.from_end - 1;
    }
  }
  return {};
}

bool keeps_layout(const Node& node) {
  const auto* slice = node.as<ops::Slice>();
  return node.as<ops::Concat>() != nullptr || node.as<ops::Map>() != nullptr ||
         node.as<ops::FusedMap>() != nullptr || (slice != nullptr && slice->step == 1);
}

std::optional<int> axis_that_suits(const Node& node, int lanes) {
  if (const auto* normalise = node.as<ops::Normalise>()) return normalise->axis;
  const Value input = node.inputs[0];
  // Windows along the lanes are unaligned or strided, so pooling and depthwise convolution prefer
  // their channels, if those fill most of a vector.
  constexpr int channels = 1;
  const bool pools = node.as<ops::Reduce>() != nullptr && input.made_by<ops::Unfold>() != nullptr;
  if (input.rank() <= channels + 1 || 3 * input.dim(channels) < 2 * lanes) return {};
  const bool is_depthwise = ops::is_product(node) && node.inputs[1].is_constant() &&
                            node.inputs[1].dim(channels) > 1 &&
                            node.inputs[1].dim(channels + 1) == 1;
  return pools || is_depthwise ? std::optional(channels) : std::nullopt;
}

}  // namespace runnel
