// Follows the time axis through transposes and reshapes.
#include <numeric>

#include "graph/fail.h"
#include "streaming/rules.h"

namespace runnel::streaming {
namespace {

int64_t count_before(const Shape& shape, int axis) {
  return element_count(std::span(shape).first(axis));
}
int64_t count_after(const Shape& shape, int axis) {
  return element_count(std::span(shape).subspan(axis + 1));
}

}  // namespace

Results stream_transpose(Conversion& conversion, Node& node) {
  const Axes& permutation = node.as<ops::Transpose>()->permutation;
  const int axis = time_axis(conversion, node);
  return frame_by_frame(conversion, node, {{axis}, {inverse_permutation(permutation)[axis]}});
}

// In memory, a signal is some sequences of frames of some size. A reshape keeps the sequences, and
// may cut each frame into several or join several into one.
Results stream_reshape(Conversion& conversion, Node& node) {
  Signal x = *conversion.signal_of(node.inputs[0]);
  const Shape& from = node.inputs[0].shape();
  const Shape& to = node.output().shape();
  const int64_t sequences = count_before(from, x.axis) * x.stacked;
  int axis = 0;
  while (count_before(to, axis + 1) <= sequences) ++axis;
  const int64_t stacked = sequences / count_before(to, axis);
  if (sequences % count_before(to, axis) != 0 || to[axis] % stacked != 0) {
    fail("reshapes time and another axis into one another");
  }

  // `joined` frames become `cut`.
  const int64_t common = std::gcd(count_after(from, x.axis), count_after(to, axis));
  const int64_t cut = count_after(from, x.axis) / common, joined = count_after(to, axis) / common;
  check_stride(x, joined);
  const bool has_whole_groups =
      x.delay % joined == 0 && x.length_of(x.head) % joined == 0 &&
      (!x.tail || (x.length_of(x.tail) % joined == 0 && x.surplus % joined == 0));
  if (!has_whole_groups) {
    x = aligned(conversion.state, x, ceil_ratio(x.least_delay(), joined) * joined);
  }
  Signal y = x.changed([&](Value part) {
    return ops::reshape(part, with_size(to, axis, stacked * x.length_of(part) / joined * cut));
  });
  y.axis = axis;
  y.stacked = stacked;
  y.delay = x.delay / joined * cut;
  y.surplus = floor_ratio(x.surplus, joined) * cut;
  return {y};
}

}  // namespace runnel::streaming
