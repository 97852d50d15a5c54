// Several elementwise nodes as one pass over memory.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"
#include "kernels/params/map.h"

namespace runnel::ops {

/// Instructions for the map kernel. An input argument's index is its position in `inputs`, plus 1.
struct Program {
  std::vector<kernels::Instruction> instructions;
  Values inputs;
};

/// Whether a Map or Cast is exact when its values are held in floats.
bool runs_on_floats(const Node& node);

/// `nodes` run on floats, each after its inputs, and only the last is read by anything else.
/// Empty when they need more operands, temporaries or instructions than the kernel has.
std::optional<Program> compile_program(const std::vector<Node*>& nodes);

/// How to lay out an elementwise result: as the input that would cost the most to rearrange.
Axes elementwise_order(Lowering& lowering, const Values& inputs, Value result);

void lower_program(Lowering& lowering, Program program, Value result);

struct FusedMap final : Op {
  FusedMap(std::vector<kernels::Instruction> program, TensorType type)
      : instructions(std::move(program)), result(std::move(type)) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  std::vector<kernels::Instruction> instructions;
  TensorType result;
};

}  // namespace runnel::ops
