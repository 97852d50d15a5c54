#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/kernel_entry.h"
#include "plan/plan.h"

namespace runnel {

/// A plan with its own io and scratch, and every address worked out.
class Execution {
 public:
  /// Both regions start as zeros, which also makes the system map their pages before the first run.
  explicit Execution(std::shared_ptr<const Plan> plan);
  /// For one run into the caller's memory.
  Execution(std::shared_ptr<const Plan> plan, std::byte* io);

  const Plan& plan() const noexcept { return *plan_; }
  std::span<std::byte> bytes(const Port& port) const noexcept;

  void reset_state() noexcept;
  Status run() noexcept;
  /// Runs, adding each step's time to its entry of `seconds`.
  Status run_timed(std::span<double> seconds) noexcept;
  /// Runs, and takes a rough count of its operations from `allowance`. Where that would be spent,
  /// it stops early and leaves it negative.
  Status run_within(int64_t& allowance);
  /// The step that made the last run fail.
  const Step& failed_step() const noexcept { return plan_->steps[failed_]; }

 private:
  struct Call {
    /// Null for a jump.
    KernelFunction function;
    const void* params;
    void* const* operands;
  };

  void bind();
  template <class AfterStep>
  Status run_steps(AfterStep after_step) noexcept;

  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<std::byte> owned_io_;
  std::shared_ptr<std::byte> scratch_;
  std::byte* io_;
  std::vector<void*> addresses_;
  std::vector<Call> calls_;
  size_t failed_ = 0;
};

}  // namespace runnel
