// Calls that do a part of a step, or several copies of it, made by editing its loops. Each sum
// still takes its terms in the same order, so the results keep their bits.
#pragma once

#include <chrono>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include "engine/call.h"
#include "engine/dispatch.h"
#include "plan/plan.h"

namespace runnel {

/// Whether the step's parameters are a `Base` or extend one.
template <class Base>
bool has_params(const Step& step) {
#define RUNNEL_EXTENDS(function, Params, header) std::is_base_of_v<Base, kernels::Params>,
  constexpr bool extends[] = {RUNNEL_ENGINE_KERNELS(RUNNEL_EXTENDS)};
#undef RUNNEL_EXTENDS
  return step.kernel != Kernel::count && extends[std::to_underlying(step.kernel)];
}

/// The whole of the step's parameters, whatever extends them.
std::shared_ptr<void> copy_of_params(const Step& step);

/// A step's call, with parameters and operands of its own.
template <class Base>
class EditedCall {
 public:
  EditedCall(const Plan& plan, const Step& step, const Call& whole)
      : function_(kernel_function(*plan.target, step.kernel)),
        params_(copy_of_params(step)),
        operands(whole.operands, whole.operands + step.operands.size()) {}

  Base& params() const { return *static_cast<Base*>(params_.get()); }
  void move_operand(size_t operand, ptrdiff_t bytes) {
    operands[operand] = static_cast<std::byte*>(operands[operand]) + bytes;
  }
  Call call() const { return {function_, params_.get(), operands.data()}; }

 private:
  KernelFunction function_;
  std::shared_ptr<void> params_;

 public:
  std::vector<void*> operands;
};

using ProductCall = EditedCall<kernels::ProductParams>;
using ProductLoop = kernels::Loop<kernels::ProductParams::operand_count>;

/// The bytes in which a product's strides count.
inline ptrdiff_t stride_unit(const Step& step) {
  return step.kernel == Kernel::product || step.kernel == Kernel::sparse_product ? sizeof(float)
                                                                                 : 1;
}

/// Keeps only vectors [first, first + count) of the outer form's columns, within one panel.
void keep_vectors(ProductCall& call, const Step& step, const kernels::Geometry& geometry,
                  int64_t first, int count);

inline bool is_sparse_product(const Step& step) {
  return step.kernel == Kernel::sparse_product || step.kernel == Kernel::sparse_integer_product;
}
/// The same for a sparse product, whose weights cannot be entered part of the way through.
void keep_sparse_vectors(ProductCall& call, const Step& step, const kernels::Geometry& geometry,
                         int64_t first, int64_t count);

/// A recurrent layer's operand that has a row for each row of the batch.
struct BatchedOperand {
  int operand;
  kernels::Index* row_stride;
  ptrdiff_t element_bytes;
};
std::vector<BatchedOperand> batched_operands(const Step& step, kernels::RecurrentParams& params);

size_t workspace_bytes(const kernels::RecurrentParams& params, const kernels::Geometry& geometry);

/// True too of an operand that the kernel does not use.
inline bool is_constant(const Plan& plan, const Operand& operand) {
  return operand.buffer < 0 || plan.buffers[operand.buffer].region == Region::constants;
}

/// The bytes of the constants that a step reads.
size_t weight_bytes(const Plan& plan, const Step& step);

/// On a fast core.
std::chrono::nanoseconds arithmetic_time(const Plan& plan, const Step& step);
/// That, or reading the weights if it takes longer.
std::chrono::nanoseconds rough_time(const Plan& plan, const Step& step);

}  // namespace runnel
