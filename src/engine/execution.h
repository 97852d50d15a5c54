#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/call.h"
#include "plan/plan.h"

namespace runnel {

class Workers;

/// A plan with its own io and scratch, and every address worked out.
class Execution {
 public:
  /// Both regions start as zeros, which also makes the system map their pages before the first run.
  /// Any `workers` share its large steps.
  explicit Execution(std::shared_ptr<const Plan> plan,
                     const std::shared_ptr<Workers>& workers = {});
  /// In the caller's memory, with scratch of its own if none is given.
  Execution(std::shared_ptr<const Plan> plan, std::byte* io, std::byte* scratch = nullptr);

  /// Its calls point into it.
  Execution(const Execution&) = delete;
  Execution& operator=(const Execution&) = delete;

  const Plan& plan() const noexcept { return *plan_; }
  /// Every input, output and state.
  std::span<std::byte> io() const noexcept { return {io_, plan_->io_bytes}; }
  std::span<std::byte> bytes(const Port& port) const noexcept;

  void reset_state() noexcept;
  Status run() noexcept;
  /// Steps [first, end), which no jump may enter or leave, in the caller's floating-point mode.
  Status run_part(size_t first, size_t end) noexcept;
  const Call& call(size_t step) const noexcept { return calls_[step]; }
  /// Runs, adding each step's time to its entry of `seconds`.
  Status run_timed(std::span<double> seconds) noexcept;
  /// Runs, and takes a rough count of its operations from `allowance`. Where that would be spent,
  /// it stops early and leaves it negative.
  Status run_within(int64_t& allowance);
  /// The step that made the last run fail.
  const Step& failed_step() const noexcept { return plan_->steps[failed_]; }

 private:
  void bind(std::byte* scratch);
  template <class AfterStep>
  Status run_steps(AfterStep after_step) noexcept;
  template <class AfterStep>
  Status run_steps(size_t first, size_t end, AfterStep after_step) noexcept;

  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<std::byte> owned_io_;
  std::shared_ptr<std::byte> scratch_;
  std::byte* io_;
  std::vector<void*> addresses_;
  std::vector<Call> calls_;
  std::vector<std::shared_ptr<void>> shared_calls_;
  size_t failed_ = 0;
  unsigned char runs_ = 0;
};

}  // namespace runnel
