#include "engine/execution.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <utility>

#include "engine/call_parts.h"
#include "engine/dispatch.h"
#include "engine/shared_call.h"
#include "graph/memory.h"
#include "kernels/denormals.h"

namespace runnel {

Execution::Execution(std::shared_ptr<const Plan> plan, const std::shared_ptr<Workers>& workers)
    : plan_(std::move(plan)),
      owned_io_(allocate_for_kernels(plan_->io_bytes)),
      io_(owned_io_.get()) {
  bind(nullptr);
  std::memset(io_, 0, plan_->io_bytes);
  std::memset(scratch_.get(), 0, plan_->scratch_bytes);
  for (size_t i = 0; workers && i < calls_.size(); ++i) {
    const SharedCall shared = share(*plan_, plan_->steps[i], calls_[i], workers);
    calls_[i] = shared.call;
    if (shared.owner) shared_calls_.push_back(shared.owner);
  }
}

Execution::Execution(std::shared_ptr<const Plan> plan, std::byte* io, std::byte* scratch)
    : plan_(std::move(plan)), io_(io) {
  bind(scratch);
}

void Execution::bind(std::byte* scratch) {
  if (scratch == nullptr) {
    scratch_ = allocate_for_kernels(plan_->scratch_bytes);
    scratch = scratch_.get();
  }
  const auto address_of = [&](const Operand& operand) -> void* {
    if (operand.buffer < 0) return scratch;
    const Buffer& buffer = plan_->buffers[operand.buffer];
    if (buffer.region == Region::constants) {
      // Kernels take every operand through one array of pointers, and never write to a constant.
      return const_cast<std::byte*>(buffer.elements->bytes().data()) + operand.offset;
    }
    return (buffer.region == Region::io ? io_ : scratch) + buffer.offset + operand.offset;
  };
  for (const Step& step : plan_->steps) {
    for (const Operand& operand : step.operands) addresses_.push_back(address_of(operand));
    if (has_params<kernels::RecurrentParams>(step)) {
      addresses_[addresses_.size() - step.operands.size() + kernels::RecurrentParams::runs] =
          &runs_;
    }
  }
  void* const* operands = addresses_.data();
  for (const Step& step : plan_->steps) {
    const bool is_generic = step.kind == Step::Kind::call && step.compiled == nullptr;
    calls_.push_back({is_generic ? kernel_function(*plan_->target, step.kernel) : step.compiled,
                      step.params.get(), operands});
    operands += step.operands.size();
  }
}

std::span<std::byte> Execution::bytes(const Port& port) const noexcept {
  const Buffer& buffer = plan_->buffers[port.buffer];
  return {io_ + buffer.offset, buffer.bytes};
}

template <class AfterStep>
Status Execution::run_steps(AfterStep after_step) noexcept {
  const kernels::FlushDenormals flush;
  ++runs_;
  return run_steps(0, calls_.size(), after_step);
}

template <class AfterStep>
Status Execution::run_steps(size_t first, size_t end, AfterStep after_step) noexcept {
  const Call* const calls = calls_.data();
  for (size_t i = first; i < end;) {
    const Call& call = calls[i];
    if (call.function == nullptr) {
      const Step& step = plan_->steps[i];
      const bool jumps =
          step.kind == Step::Kind::jump || *static_cast<uint8_t*>(call.operands[0]) == 0;
      i = jumps ? step.destination : i + 1;
      continue;
    }
    const kernels::Outcome outcome = call();
    if (outcome != kernels::Outcome::ok) {
      failed_ = i;
      return static_cast<Status>(outcome);
    }
    if (!after_step(i++)) break;
  }
  return Status::ok;
}

void Execution::reset_state() noexcept {
  for (const Port& port : plan_->state) {
    const std::span<std::byte> state = bytes(port);
    if (port.initial) {
      std::ranges::copy(port.initial->bytes(), state.begin());
    } else {
      std::ranges::fill(state, std::byte{0});
    }
  }
}

Status Execution::run() noexcept {
  return run_steps([](size_t) { return true; });
}

Status Execution::run_part(size_t first, size_t end) noexcept {
  return run_steps(first, end, [](size_t) { return true; });
}

Status Execution::run_timed(std::span<double> seconds) noexcept {
  using Clock = std::chrono::steady_clock;
  // A step can take less time than reading the clock does, so that is measured and left out.
  Clock::time_point start = Clock::now();
  Clock::duration reading = Clock::duration::max();
  for (int tries = 0; tries < 4; ++tries) {
    const Clock::time_point before = std::exchange(start, Clock::now());
    reading = std::min(reading, start - before);
  }
  return run_steps([&](size_t step) {
    const Clock::time_point end = Clock::now();
    seconds[step] += std::chrono::duration<double>(end - start - reading).count();
    start = end;
    return true;
  });
}

Status Execution::run_within(int64_t& allowance) {
  constexpr int64_t operations_per_call = 8;
  std::vector<int64_t> costs;
  for (const Step& step : plan_->steps) {
    costs.push_back(operations_per_call +
                    std::max({step.macs, step.reduced, element_count(step.result.shape)}));
    if (costs.back() > allowance) {
      allowance = -1;
      return Status::ok;
    }
  }
  return run_steps([&](size_t step) { return (allowance -= costs[step]) >= 0; });
}

}  // namespace runnel
