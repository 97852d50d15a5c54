// Reads and writes at computed positions. Indices are of any integer type, and a negative one
// counts from the end. One that is out of range makes the step fail, or throws if it is constant.
#pragma once

#include <optional>

#include "graph/graph.h"
#include "kernels/params/codes.h"
#include "plan/view.h"

namespace runnel::ops {

/// ONNX's Gather. Constant indices that are evenly spaced become a view.
Value gather(Value x, Value indices, int axis);

/// x with row indices[i] replaced by, or combined with, row i of `updates`, in order. Rows lie
/// along axis 0, and `indices` has rank 1.
Value scatter(Value x, Value indices, Value updates,
              std::optional<kernels::Reduction> reduction = {});

/// The step that scatters into a dense table in place.
void emit_scatter(Lowering& lowering, const View& table, const View& indices, const View& updates,
                  std::optional<kernels::Reduction> reduction = {});

struct Gather final : Op {
  explicit Gather(int along) : axis(along) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  int axis;
};

struct Scatter final : Op {
  explicit Scatter(std::optional<kernels::Reduction> kind) : reduction(kind) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  std::optional<kernels::Reduction> reduction;
};

}  // namespace runnel::ops
