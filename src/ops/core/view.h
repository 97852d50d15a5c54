// Other ways to index the same elements. They become strides, so most cost nothing at run time.
// Axes are non-negative here; every function checks its arguments against the shape.
#pragma once

#include "graph/graph.h"
#include "plan/view.h"

namespace runnel::ops {

/// Throws unless x has that axis.
void check_axis(Value x, int axis);

Value reshape(Value x, Shape shape);
/// Output axis i is input axis permutation[i].
Value transpose(Value x, Axes permutation);
/// Elements start, start + step, ... of one axis. The step may be negative.
Value slice(Value x, int axis, int64_t start, int64_t count, int64_t step = 1);
/// Repeats axes of length 1, and adds leading axes.
Value broadcast(Value x, Shape shape);

struct Window {
  int64_t size = 1;
  int64_t hop = 1;
  int64_t dilation = 1;
  int64_t extent() const { return (size - 1) * dilation + 1; }
};
/// Every whole window along `axis`: that axis counts the windows, and a new last axis runs through
/// each. Convolution, pooling and the STFT are products or reductions over this.
Value unfold(Value x, int axis, Window window);

Value unsqueeze(Value x, int axis);
Value squeeze(Value x, int axis);
/// Adds leading axes of length 1.
Value with_rank(Value x, int rank);
/// Drops the axes after these, each of which has length 1.
Value first_axes(Value x, int rank);
Value move_axis(Value x, int from, int to);
Value reverse(Value x, int axis);
/// Element `index` of an axis, without that axis.
Value take(Value x, int axis, int64_t index);

struct ViewOp : Op {
  void lower(Lowering& lowering, Node& node) const final;
  /// Where the output lies, given where the input does. Empty when strides cannot express it.
  virtual std::optional<View> view_of(View input) const = 0;
};

/// Null unless the node is a view.
inline const ViewOp* as_view(const Node& node) {
  return dynamic_cast<const ViewOp*>(node.op.get());
}

struct Reshape final : ViewOp {
  explicit Reshape(Shape target) : shape(std::move(target)) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  std::optional<View> view_of(View input) const override;

  Shape shape;
};

struct Transpose final : ViewOp {
  explicit Transpose(Axes order) : permutation(std::move(order)) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  std::optional<View> view_of(View input) const override;

  Axes permutation;
};

struct Slice final : ViewOp {
  Slice(int along, int64_t first, int64_t length, int64_t stride)
      : axis(along), start(first), count(length), step(stride) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  std::optional<View> view_of(View input) const override;

  int axis;
  int64_t start, count, step;
};

/// The input has the output's rank.
struct Broadcast final : ViewOp {
  explicit Broadcast(Shape target) : shape(std::move(target)) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  std::optional<View> view_of(View input) const override;

  Shape shape;
};

struct Unfold final : ViewOp {
  Unfold(int along, Window taps) : axis(along), window(taps) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  std::optional<View> view_of(View input) const override;

  int axis;
  Window window;
};

}  // namespace runnel::ops
