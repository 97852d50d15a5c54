#pragma once

#include <deque>
#include <span>
#include <vector>

#include "engine/call_parts.h"
#include "engine/execution.h"

namespace runnel {

/// Runs one plan for a group of streams, a step at a time. Their memory is copied into evenly
/// spaced seats, so that a product or a recurrent layer takes them all as rows and reads its
/// weights once. Each stream gets the bits that it would alone.
class Lockstep {
 public:
  /// The best size for a group, or 0 if copying the streams would cost more than sharing saves.
  static size_t seats_for(const Plan& plan);

  Lockstep(const std::shared_ptr<const Plan>& plan, size_t seats);

  size_t seats() const noexcept { return seats_.size(); }
  /// For at most `seats()` streams of the plan. Writes a status for each.
  void run(std::span<Execution* const> streams, std::span<Status> statuses) noexcept;

 private:
  /// Steps [first, end), which each seat runs alone unless there are calls for all of them.
  struct Stage {
    size_t first, end;
    std::vector<ProductCall> products;
    std::optional<EditedCall<kernels::RecurrentParams>> layer;
  };

  void merge_product(const Step& step, Stage& stage) const;
  void merge_layer(const Step& step, Stage& stage);
  ptrdiff_t seat_stride(const Step& step, int operand) const;
  void run_merged(Stage& stage, int64_t count) const;

  const Plan& plan_;
  size_t seat_bytes_;
  std::shared_ptr<std::byte> memory_;
  std::deque<Execution> seats_;
  std::vector<Stage> stages_;
  std::shared_ptr<std::byte> workspace_;
};

}  // namespace runnel
