// Turns the strides of a kernel's operands into as few loops as will cover them.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include "graph/fail.h"
#include "kernels/params/base.h"
#include "plan/view.h"

namespace runnel {

template <size_t Count>
using LoopList = std::vector<kernels::Loop<static_cast<int>(Count)>>;

enum class StrideUnit { elements, bytes };

/// The loops over `axes` (outermost first) of `shape`, innermost first. Axes of length 1 go, and
/// neighbours merge where every operand allows. A view with no axes has stride 0 in every loop.
template <size_t Count>
LoopList<Count> loops_over(const Shape& shape, const Axes& axes,
                           const std::array<View, Count>& views, StrideUnit unit) {
  LoopList<Count> loops;
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (shape[*axis] == 1) continue;
    typename LoopList<Count>::value_type loop{shape[*axis]};
    bool continues = !loops.empty();
    for (size_t i = 0; i < Count; ++i) {
      const auto scale =
          static_cast<int64_t>(unit == StrideUnit::bytes ? size_of(views[i].type) : 1);
      loop.stride[i] = *axis < views[i].rank() ? views[i].strides[*axis] * scale : 0;
      continues = continues && loop.stride[i] == loops.back().stride[i] * loops.back().size;
    }
    if (continues) {
      loops.back().size *= loop.size;
    } else {
      loops.push_back(loop);
    }
  }
  return loops;
}

/// Removes and returns one loop; a loop of one pass if `position` is the end.
template <class Loop>
Loop take_loop(std::vector<Loop>& loops, typename std::vector<Loop>::iterator position) {
  if (position == loops.end()) return {};
  const Loop loop = *position;
  loops.erase(position);
  return loop;
}

template <int Count, int MaxRank>
void assign(kernels::Loops<Count, MaxRank>& to, const std::vector<kernels::Loop<Count>>& loops) {
  if (loops.size() > MaxRank) unsupported("the tensors have more than {} separate axes", MaxRank);
  to.rank = static_cast<int>(loops.size());
  std::ranges::copy(loops, to.loop);
}

}  // namespace runnel
