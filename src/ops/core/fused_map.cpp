#include "ops/core/fused_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

using kernels::Argument;
using kernels::Instruction;
using kernels::MapParams;
using From = Argument::From;

constexpr int max_inputs = MapParams::max_operands - 1;
/// Each input may need an instruction and a temporary of its own, to be gathered.
constexpr int max_instructions = MapParams::max_instructions - max_inputs;
constexpr int max_temporaries = MapParams::max_temporaries - max_inputs;

Function function_of(const Node& node) {
  return node.as<Map>() != nullptr ? node.as<Map>()->function : Function::identity;
}

class ProgramCompiler {
 public:
  explicit ProgramCompiler(const std::vector<Node*>& nodes) : nodes_(nodes) {}

  std::optional<Program> compile() {
    if (std::ssize(nodes_) > max_instructions) return {};
    for (const Node* node : nodes_) {
      Instruction instruction{function_of(*node)};
      Values inputs = node->inputs;
      if (commutes(instruction.function) && is_previous(inputs[1])) std::swap(inputs[0], inputs[1]);
      for (size_t i = 0; i < inputs.size(); ++i) {
        const std::optional<Argument> argument = argument_for(inputs[i], i == 0);
        if (!argument) return {};
        instruction.arguments[i] = *argument;
      }
      if (node->as<Cast>() != nullptr && node->outputs[0].type == DataType::boolean) {
        instruction = {Function::select,
                       {instruction.arguments[0], {From::number, 0, 1}, {From::number}}};
      }
      program_.instructions.push_back(instruction);
    }
    return program_;
  }

 private:
  bool is_previous(Value value) const {
    return !program_.instructions.empty() &&
           nodes_[program_.instructions.size() - 1] == &value.node();
  }

  std::optional<Argument> argument_for(Value value, bool may_be_previous) {
    const int now = static_cast<int>(program_.instructions.size());
    const auto made = static_cast<int>(std::ranges::find(nodes_, &value.node()) - nodes_.begin());
    if (made < now) {
      if (may_be_previous && is_previous(value)) return Argument{From::previous};
      int& slot = program_.instructions[made].keep;
      for (int free = 0; slot < 0 && free < max_temporaries; ++free) {
        if (last_read_[free] <= made) slot = free;
      }
      if (slot < 0) return {};
      last_read_[slot] = last_reader_of(value);
      return Argument{From::temporary, slot};
    }
    const bool repeats = value.size() == 1 || value.made_by<Broadcast>() != nullptr;
    const double number = repeats ? uniform_number(value).value_or(NAN) : NAN;
    if (!std::isnan(number)) return Argument{From::number, 0, static_cast<float>(number)};
    const auto position = std::ranges::find(program_.inputs, value) - program_.inputs.begin();
    if (position == max_inputs) return {};
    if (position == std::ssize(program_.inputs)) program_.inputs.push_back(value);
    return Argument{From::input, static_cast<int>(position) + 1};
  }

  int last_reader_of(Value value) const {
    int reader = static_cast<int>(nodes_.size()) - 1;
    while (!std::ranges::contains(nodes_[reader]->inputs, value)) --reader;
    return reader;
  }

  const std::vector<Node*>& nodes_;
  Program program_;
  int last_read_[max_temporaries] = {};
};

/// Loads `operand` by an instruction of its own, ahead of the program.
void gather_first(std::vector<Instruction>& instructions, int operand) {
  const int slot = max_temporaries + operand - 1;
  for (Instruction& instruction : instructions) {
    for (Argument& argument : instruction.arguments) {
      if (argument.from == From::input && argument.index == operand)
        argument = {From::temporary, slot};
    }
  }
  instructions.insert(instructions.begin(),
                      {Function::identity, {{}, {From::gathered, operand}}, slot});
}

}  // namespace

Axes elementwise_order(Lowering& lowering, const Values& inputs, Value result) {
  Axes order = axis_range(0, result.rank());
  int64_t most = 0;
  for (const Value input : inputs) {
    if (input.is_constant()) continue;
    const View view = lowering.view(input);
    const bool has_run = std::ranges::contains(view.strides, 1);
    const int64_t weight = input.size() * (has_run ? 2 : 1);
    if (weight > most && input.size() == result.size()) {
      most = weight;
      order = view.memory_order();
    }
  }
  Axes long_axes = order;
  std::erase_if(long_axes, [&](int axis) { return result.dim(axis) == 1; });
  return moved_last(order, long_axes);
}

bool runs_on_floats(const Node& node) {
  const auto is = [](DataType type, std::initializer_list<DataType> types) {
    return std::ranges::contains(types, type);
  };
  using enum DataType;
  if (const auto* cast = node.as<Cast>()) {
    const DataType from = node.inputs[0].type();
    if (from == float32) return is(cast->type, {boolean, int8, uint8, int16, int32});
    return is(cast->type, {float32, boolean}) && is(from, {boolean, int8, uint8, int16, int32});
  }
  const auto* map = node.as<Map>();
  if (map == nullptr || map->function == Function::remainder || map->function == Function::modulo)
    return false;
  const DataType type = node.inputs.back().type();
  return type == float32 ||
         (type == boolean && (map->function >= Function::equal || map->function == Function::min ||
                              map->function == Function::max));
}

std::optional<Program> compile_program(const std::vector<Node*>& nodes) {
  return ProgramCompiler(nodes).compile();
}

void lower_program(Lowering& lowering, Program program, Value result) {
  const int lanes = lowering.geometry().lanes;
  const Axes order = elementwise_order(lowering, program.inputs, result);
  std::array<View, MapParams::max_operands> views;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const Value input = program.inputs[i];
    View& view = views[i + 1];
    view = input.is_constant() ? lowering.arranged(input, order) : lowering.view(input);
    // A transposing copy moves whole vectors, where a strided load moves one float at a time.
    // Under a few vectors, that does not pay for its step.
    const bool transposes = lanes > 1 && !order.empty() && view.strides[order.back()] != 0 &&
                            std::ranges::contains(view.strides, 1) && input.size() >= lanes * 4;
    if (transposes && !view.is_contiguous_along(order.back()))
      view = lowering.arranged(input, order);
  }
  // Short rows fill vectors only when the next axis out continues them.
  const bool has_short_rows = result.rank() > 1 && result.dim(order.back()) * 2 <= lanes;
  views[0] = lowering.allocate(result, order, has_short_rows ? 2 : std::min(result.rank(), 1));

  MapParams params;
  auto loops = loops_over(result.shape(), order, views, StrideUnit::bytes);
  params.lanes = take_loop(loops, loops.begin());
  const bool fills_blocks = params.lanes.size >= lanes * lowering.geometry().map_vectors;
  if (!fills_blocks && !loops.empty() && loops.front().size > divide_up(params.lanes.size, lanes)) {
    params.rows = take_loop(loops, loops.begin());
  }
  assign(params.outer, loops);

  std::vector<Operand> operands(views.begin(), views.end());
  for (int i = 0; i <= std::ssize(program.inputs); ++i) {
    params.types[i] = kernel_type(views[i].type);
    if (i == 0) continue;
    const auto stride = params.lanes.stride[i];
    if (views[i].type != DataType::float32 ||
        (stride != 0 && stride != sizeof(float) && lanes > 1)) {
      gather_first(program.instructions, i);
    }
    if (lies_as(views[i], views[0])) operands[0].may_overwrite |= 1U << i;
  }
  params.instruction_count = static_cast<int>(program.instructions.size());
  std::ranges::copy(program.instructions, params.instructions);
  lowering.emit(params, std::move(operands), views[0]);
}

std::string FusedMap::describe() const {
  std::string text = fmt::format("map {}{}", name_of(result.type), to_string(result.shape));
  for (const Instruction& instruction : instructions) {
    text += fmt::format(" {}(", name_of(instruction.function));
    for (int i = 0; i < kernels::arity(instruction.function); ++i) {
      const auto [from, index, number] = instruction.arguments[i];
      text += i > 0 ? "," : "";
      text += from == From::previous ? "_"
              : from == From::number ? fmt::format("{}", number)
                                     : fmt::format("{}{}", from == From::input ? 'x' : 't', index);
    }
    text += instruction.keep < 0 ? ")" : fmt::format(")>t{}", instruction.keep);
  }
  return text;
}

Values FusedMap::apply(const Values& inputs) const {
  return {emit(*this, inputs, result.type, result.shape)};
}

void FusedMap::lower(Lowering& lowering, Node& node) const {
  lower_program(lowering, {instructions, node.inputs}, node.output());
}

}  // namespace runnel::ops
