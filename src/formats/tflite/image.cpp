// Resizing, and moving blocks between space, depth and batch.
#include <numeric>

#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

/// The two operators have the same two options, from field `first` on.
Name resized(Call& call, const Name& x, int first, bool is_linear) {
  const bool aligns_corners = call.options.flag(first), has_centres = call.options.flag(first + 1);
  if (aligns_corners && has_centres) unsupported("both align_corners and half_pixel_centers");
  const char* coordinates = aligns_corners ? "align_corners"
                            : has_centres  ? "half_pixel"
                                           : "asymmetric";
  return call.graph.add(
      "Resize", {x, "", "", call.integer_list(1)},
      {{"axes", Shape{1, 2}},
       {"coordinate_transformation_mode", coordinates},
       {"mode", is_linear ? "linear" : "nearest"},
       {"nearest_mode", aligns_corners || has_centres ? "round_prefer_ceil" : "floor"}});
}

Names resize_bilinear(Call& call) { return {call.quantised(resized(call, call.real(0), 2, true))}; }
Names resize_nearest(Call& call) { return {resized(call, call.stored(0), 0, false)}; }

template <OnnxName op>
Names move_blocks(Call& call) {
  enum Field { block_size };
  GraphBuilder& graph = call.graph;
  const Name moved = graph.add(op.text, {graph.transpose(call.stored(0), to_channels_first)},
                               {{"blocksize", call.options.integer(block_size)}});
  return {graph.transpose(moved, to_channels_last)};
}

/// What the converter puts around a dilated convolution that it does not recognise.
struct Blocks {
  explicit Blocks(const Call& call)
      : rank(std::ssize(call.input(0).checked_shape())),
        sizes(call.constant_integers(1)),
        margins(call.constant_integers(2)) {
    const auto is_negative = [](int64_t value) { return value < 0; };
    if (std::ssize(sizes) >= rank || margins.size() != 2 * sizes.size() ||
        std::ranges::any_of(margins, is_negative) || element_count(sizes) == 0) {
      fail("its blocks or margins do not suit shape {}", to_string(call.input(0).shape));
    }
  }

  /// The order that moves one axis, of a tensor that has had an axis split in two.
  Shape moving(int64_t from, int64_t to) const {
    Shape order(rank + 1);
    std::ranges::iota(order, 0);
    order.erase(order.begin() + from);
    order.insert(order.begin() + to, from);
    return order;
  }

  int64_t rank;
  Shape sizes, margins;
};

Names space_to_batch(Call& call) {
  GraphBuilder& graph = call.graph;
  const Blocks blocks(call);
  Name x = call.stored(0);
  for (int64_t axis = std::ssize(blocks.sizes); axis > 0; --axis) {
    const Shape margin(&blocks.margins[2 * axis - 2], &blocks.margins[2 * axis - 1] + 1);
    x = graph.add("Pad", {x, graph.integers(margin), call.stored_zero(), graph.integers({axis})});
    x = graph.replace_axes(x, axis, axis + 1, {-1, blocks.sizes[axis - 1]});
    x = graph.replace_axes(graph.transpose(x, blocks.moving(axis + 1, 0)), 0, 2, {-1});
  }
  return {x};
}

Names batch_to_space(Call& call) {
  GraphBuilder& graph = call.graph;
  const Blocks blocks(call);
  Name x = call.stored(0);
  for (int64_t axis = 1; axis <= std::ssize(blocks.sizes); ++axis) {
    x = graph.replace_axes(x, 0, 1, {blocks.sizes[axis - 1], -1});
    x = graph.replace_axes(graph.transpose(x, blocks.moving(0, axis + 1)), axis, axis + 2, {-1});
    const int64_t after = blocks.margins[2 * axis - 1];
    x = graph.slice(x, axis, blocks.margins[2 * axis - 2], after == 0 ? past_end : -after);
  }
  return {x};
}

constexpr Operator image_table[] = {
    {"BATCH_TO_SPACE_ND", batch_to_space},    {"DEPTH_TO_SPACE", move_blocks<"DepthToSpace">, 94},
    {"RESIZE_BILINEAR", resize_bilinear, 15}, {"RESIZE_NEAREST_NEIGHBOR", resize_nearest, 74},
    {"SPACE_TO_BATCH_ND", space_to_batch},    {"SPACE_TO_DEPTH", move_blocks<"SpaceToDepth">, 19},
};

}  // namespace

Operators image_operators() { return image_table; }

}  // namespace runnel::tflite
