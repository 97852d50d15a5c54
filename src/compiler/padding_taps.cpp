#include <algorithm>

#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/product.h"
#include "ops/core/quantise.h"

namespace runnel {
namespace {

struct Range {
  int64_t first, end;
};

/// The positions along an axis outside which x holds only `zero`.
Range unpadded_range(Value x, int axis, double zero) {
  for (int depth = 0; depth <= 2 * max_rank; ++depth) {
    if (const auto* unfold = x.made_by<ops::Unfold>();
        unfold != nullptr && unfold->axis != axis && axis < x.rank() - 1) {
      x = x.input();
      continue;
    }
    const auto* concat = x.made_by<ops::Concat>();
    if (concat == nullptr) break;
    const Values& parts = x.node().inputs;
    const auto is_data = [&](Value part) { return ops::uniform_number(part) != zero; };
    if (std::ranges::count_if(parts, is_data) != 1) break;
    const auto data = std::ranges::find_if(parts, is_data);
    const int64_t first = concat->starts[data - parts.begin()];
    if (concat->axis == axis) return {first, first + data->dim(axis)};
    x = *data;
  }
  return {0, x.dim(axis)};
}

/// The taps that meet data, if `axis` of x is padded, or runs through the windows of an unfold.
std::optional<Range> live_taps(Value x, int axis) {
  const auto* quantised = x.made_by<ops::Dequantise>();
  const double zero = quantised != nullptr ? quantised->quantisation.zero_point : 0;
  if (quantised != nullptr) x = x.input();
  for (int depth = 0; depth <= 2 * max_rank; ++depth, x = x.input()) {
    if (x.made_by<ops::Concat>() != nullptr) return unpadded_range(x, axis, zero);
    const auto* unfold = x.made_by<ops::Unfold>();
    if (unfold != nullptr && axis == x.rank() - 1) {
      const auto [size, hop, dilation] = unfold->window;
      const Range data = unpadded_range(x.input(), unfold->axis, zero);
      const int64_t last_window = (x.dim(unfold->axis) - 1) * hop;
      return Range{divide_up(std::max<int64_t>(data.first - last_window, 0), dilation),
                   std::min(size, divide_up(data.end, dilation))};
    }
    if (const auto* transpose = x.made_by<ops::Transpose>()) {
      axis = transpose->permutation[axis];
    } else if (x.made_by<ops::Reshape>() != nullptr) {
      const std::optional<int> before = axis_before_reshape(x.input().shape(), x.shape(), axis);
      if (!before) break;
      axis = *before;
    } else if (unfold == nullptr || unfold->axis == axis) {
      break;
    }
  }
  return {};
}

}  // namespace

void drop_padding_taps(Graph& graph) {
  rewrite(
      graph, [](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
        const auto* product = node.as<ops::Product>();
        if (product == nullptr || !inputs[1].is_constant()) return {};
        Values kept = inputs;
        for (int axis = inputs[0].rank() - product->depth_rank; axis < inputs[0].rank(); ++axis) {
          const auto taps = inputs[0].dim(axis) > 1 ? live_taps(inputs[0], axis) : std::nullopt;
          if (!taps || taps->first >= taps->end) continue;
          for (Value& operand : kept)
            operand = ops::slice(operand, axis, taps->first, taps->end - taps->first);
        }
        if (kept == inputs) return {};
        return product->apply(kept)[0];
      });
}

}  // namespace runnel
