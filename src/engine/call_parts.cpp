#include "engine/call_parts.h"

#include <algorithm>
#include <utility>

namespace runnel {

using kernels::ProductParams;
using kernels::RecurrentParams;

std::shared_ptr<void> copy_of_params(const Step& step) {
  using Copy = std::shared_ptr<void> (*)(const void*);
#define RUNNEL_COPY(function, Params, header)                                               \
  [](const void* params) -> std::shared_ptr<void> {                                         \
    return std::make_shared<kernels::Params>(*static_cast<const kernels::Params*>(params)); \
  },
  constexpr Copy copies[] = {RUNNEL_ENGINE_KERNELS(RUNNEL_COPY)};
#undef RUNNEL_COPY
  return copies[std::to_underlying(step.kernel)](step.params.get());
}

void keep_vectors(ProductCall& call, const Step& step, const kernels::Geometry& geometry,
                  int64_t first, int count) {
  ProductParams& p = call.params();
  const int64_t panel = first / p.panel_vectors;
  const int64_t within = first % p.panel_vectors;
  const int64_t weight_bytes = step.kernel == Kernel::product_f16       ? 2
                               : step.kernel == Kernel::product_int8    ? 1
                               : step.kernel == Kernel::integer_product ? geometry.byte_group
                                                                        : sizeof(float);
  for (int i = 0; i < ProductParams::operand_count; ++i) {
    const ptrdiff_t panel_bytes = p.panels.stride[i] * stride_unit(step);
    // Packed weights have a whole panel's depth between one panel and the next.
    const ptrdiff_t vector_bytes =
        i == ProductParams::b ? weight_bytes * geometry.lanes : panel_bytes / p.panel_vectors;
    call.move_operand(i, panel * panel_bytes + within * vector_bytes);
  }
  const int64_t columns = (p.panels.size - 1) * p.panel_vectors * geometry.lanes + p.last_columns;
  p.last_columns =
      static_cast<int>(std::min<int64_t>(columns - first * geometry.lanes, count * geometry.lanes));
  p.panels.size = 1;
  p.panel_vectors = count;
}

void keep_sparse_vectors(ProductCall& call, const Step& step, const kernels::Geometry& geometry,
                         int64_t first, int64_t count) {
  ProductParams& p = call.params();
  (step.kernel == Kernel::sparse_product
       ? static_cast<kernels::SparseProductParams&>(p).first_panel
       : static_cast<kernels::SparseIntegerProductParams&>(p).first_panel) = first;
  if (first + count >= p.panels.size) return;
  p.panels.size = first + count;
  p.last_columns = geometry.lanes;
}

std::vector<BatchedOperand> batched_operands(const Step& step, RecurrentParams& p) {
  const bool is_integer = step.kernel == Kernel::integer_recurrent;
  const ptrdiff_t element = is_integer ? 1 : sizeof(float);
  const ptrdiff_t state = is_integer ? sizeof(int16_t) : sizeof(float);
  return {{RecurrentParams::input, &p.input_stride[1], element},
          {RecurrentParams::mask, &p.mask_stride[1], 1},
          {RecurrentParams::attention, &p.attention_stride[1], sizeof(float)},
          {RecurrentParams::sequence, &p.sequence_stride[1], element},
          {RecurrentParams::first_hidden, &p.state_stride[0], state},
          {RecurrentParams::first_cell, &p.state_stride[1], state},
          {RecurrentParams::last_hidden, &p.state_stride[2], state},
          {RecurrentParams::last_cell, &p.state_stride[3], state}};
}

size_t workspace_bytes(const RecurrentParams& params, const kernels::Geometry& geometry) {
  return kernels::recurrent_workspace(params, geometry.lanes).size * sizeof(float);
}

size_t weight_bytes(const Plan& plan, const Step& step) {
  size_t bytes = 0;
  for (const Operand& operand : step.operands) {
    if (operand.buffer >= 0 && is_constant(plan, operand))
      bytes += plan.buffers[operand.buffer].bytes;
  }
  return bytes;
}

std::chrono::nanoseconds arithmetic_time(const Plan& plan, const Step& step) {
  constexpr int64_t vector_products_per_ns = 8;

  const kernels::Geometry& geometry = plan.target->geometry;
  const bool is_integer =
      step.kernel == Kernel::integer_product || step.kernel == Kernel::integer_recurrent;
  const int64_t per_ns = vector_products_per_ns * geometry.lanes *
                         (is_integer && plan.target->has_byte_products ? geometry.byte_group : 1);
  return std::chrono::nanoseconds(step.macs / per_ns);
}

std::chrono::nanoseconds rough_time(const Plan& plan, const Step& step) {
  constexpr int64_t cached_bytes_per_ns = 150;
  auto bytes = static_cast<int64_t>(weight_bytes(plan, step));
  if (has_params<RecurrentParams>(step)) {
    // About half of the weights are read again at each step.
    bytes += bytes / 2 * (static_cast<const RecurrentParams*>(step.params.get())->steps - 1);
  }
  return std::max(arithmetic_time(plan, step),
                  std::chrono::nanoseconds(bytes / cached_bytes_per_ns));
}

}  // namespace runnel
