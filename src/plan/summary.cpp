#include "plan/summary.h"

#include <array>
#include <utility>

#include "plan/placement.h"
#include "plan/user_call.h"

namespace runnel {

Summary summarise(const Plan& plan) {
#define RUNNEL_NAME(function, Params, header) #function,
  static constexpr std::array kernel_names = {RUNNEL_KERNELS(RUNNEL_NAME)};
#undef RUNNEL_NAME
  Summary summary{.instruction_set = plan.target->name,
                  .constant_bytes = plan.constant_bytes,
                  .io_bytes = plan.io_bytes,
                  .scratch_bytes = plan.scratch_bytes};
  for (const Port& port : plan.state) summary.state_bytes += plan.buffers[port.buffer].bytes;
  const std::vector<size_t> live_bytes = live_scratch_bytes(plan);
  for (const Step& step : plan.steps) {
    Layer& layer = summary.layers.emplace_back();
    layer.live_bytes = live_bytes[summary.layers.size() - 1];
    if (step.origin) std::tie(layer.name, layer.op) = std::tie(step.origin->name, step.origin->op);
    layer.kernel = "jump";
    if (step.kind != Step::Kind::call) continue;
    layer.kernel =
        user_call_of(step) != nullptr ? "function" : kernel_names[std::to_underlying(step.kernel)];
    layer.type = step.result.type;
    layer.shape = step.result.shape;
    layer.macs = step.macs;
    layer.output_bytes = element_count(layer.shape) * size_of(layer.type);
    for (const Operand& operand : step.operands) {
      const bool is_constant =
          operand.buffer >= 0 && plan.buffers[operand.buffer].region == Region::constants;
      layer.weight_bytes += is_constant ? plan.buffers[operand.buffer].bytes : 0;
    }
    summary.macs += step.macs;
  }
  return summary;
}

}  // namespace runnel
