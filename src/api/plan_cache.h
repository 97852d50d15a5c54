#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "compiler/configured_model.h"
#include "engine/execution.h"

namespace runnel {

/// A plan to run in this process: through the JIT, if the options ask for that.
std::shared_ptr<const Plan> runnable_plan(const ConfiguredModel& model, Graph& graph,
                                          const std::map<std::string, std::string>& state,
                                          const Target& target);

/// A plan for one set of input shapes and keyed values, with the buffers of finished runs.
class ExecutionPool {
 public:
  ExecutionPool(std::vector<InputBinding> key, std::shared_ptr<const Plan> plan,
                std::shared_ptr<Workers> workers)
      : key_(std::move(key)), plan_(std::move(plan)), workers_(std::move(workers)) {}

  const std::shared_ptr<const Plan>& plan() const { return plan_; }
  bool serves(std::span<const TensorView> inputs) const;
  /// Copies in the inputs that are not part of the key.
  void fill(Execution& execution, std::span<const TensorView> inputs) const;

  std::unique_ptr<Execution> borrow();
  void give_back(std::unique_ptr<Execution> execution) noexcept;

 private:
  std::vector<InputBinding> key_;
  std::shared_ptr<const Plan> plan_;
  std::shared_ptr<Workers> workers_;
  std::mutex& mutex_ = fork_safe_mutex(Hold::brief);
  std::vector<std::unique_ptr<Execution>> idle_;
  size_t made_ = 0;
};

/// The plans of a model that ran most recently.
class PlanCache {
 public:
  PlanCache(const ConfiguredModel& model, const Target& target, std::shared_ptr<Workers> workers)
      : model_(model), target_(target), workers_(std::move(workers)) {}

  /// The inputs must have passed `check_input`.
  std::shared_ptr<ExecutionPool> pool_for(std::span<const TensorView> inputs);
  /// May throw ValuesNeeded.
  std::shared_ptr<ExecutionPool> add(std::vector<InputBinding> bindings);

 private:
  const ConfiguredModel& model_;
  const Target& target_;
  std::shared_ptr<Workers> workers_;
  std::mutex& mutex_ = fork_safe_mutex(Hold::brief);
  /// Most recent first.
  std::vector<std::shared_ptr<ExecutionPool>> pools_;
};

}  // namespace runnel
