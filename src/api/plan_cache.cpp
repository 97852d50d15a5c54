#include "api/plan_cache.h"

#include <algorithm>
#include <cstring>

#include "bundle/jit.h"
#include "compiler/watching.h"

namespace runnel {
namespace {

/// Each holds its own io and scratch. A shape that has dropped out is planned again, but the packed
/// weights stay, since the other plans share them.
constexpr size_t max_plans = 16;

}  // namespace

std::shared_ptr<const Plan> runnable_plan(const ConfiguredModel& model, Graph& graph,
                                          const std::map<std::string, std::string>& state,
                                          const Target& target) {
  call_after_layers(graph, model.options().after_layer, state);
  const std::shared_ptr<const Plan> plan = model.plan(graph, state, target);
  return model.options().jit ? bundle::compile_kernels(*plan) : plan;
}

bool ExecutionPool::serves(std::span<const TensorView> inputs) const {
  return std::ranges::equal(key_, inputs, [](const InputBinding& key, const TensorView& input) {
    if (!std::ranges::equal(key.shape, input.shape)) return false;
    if (!key.value || key.value->size() == 0) return true;
    return std::memcmp(key.value->bytes().data(), input.data, key.value->bytes().size()) == 0;
  });
}

void ExecutionPool::fill(Execution& execution, std::span<const TensorView> inputs) const {
  auto port = plan_->inputs.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (key_[i].value) continue;
    const std::span<std::byte> bytes = execution.bytes(*port++);
    std::copy_n(static_cast<const std::byte*>(inputs[i].data), bytes.size(), bytes.data());
  }
}

std::unique_ptr<Execution> ExecutionPool::borrow() {
  {
    const std::scoped_lock lock(mutex_);
    if (!idle_.empty()) {
      std::unique_ptr<Execution> execution = std::move(idle_.back());
      idle_.pop_back();
      return execution;
    }
    // So that giving it back cannot fail.
    idle_.reserve(++made_);
  }
  return std::make_unique<Execution>(plan_, workers_);
}

void ExecutionPool::give_back(std::unique_ptr<Execution> execution) noexcept {
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(execution));
}

std::shared_ptr<ExecutionPool> PlanCache::pool_for(std::span<const TensorView> inputs) {
  {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::ranges::find_if(pools_, [&](const auto& pool) { return pool->serves(inputs); });
    if (found != pools_.end()) {
      std::rotate(pools_.begin(), found, found + 1);
      return pools_.front();
    }
  }
  std::vector<InputBinding> bindings;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const bool is_state = model_.options().state.contains(model_.inputs()[i].name);
    bindings.push_back({{inputs[i].shape.begin(), inputs[i].shape.end()}, {}, is_state});
  }
  for (;;) {
    try {
      return add(bindings);
    } catch (const ValuesNeeded& needed) {
      for (const size_t input : needed.inputs) bindings[input].value = Tensor(inputs[input]);
    }
  }
}

std::shared_ptr<ExecutionPool> PlanCache::add(std::vector<InputBinding> bindings) {
  auto plan = runnable_plan(model_, *model_.graph(bindings, ConfiguredModel::Variables::initial),
                            {}, target_);
  auto pool = std::make_shared<ExecutionPool>(std::move(bindings), std::move(plan), workers_);
  const std::scoped_lock lock(mutex_);
  if (pools_.size() == max_plans) pools_.pop_back();
  pools_.insert(pools_.begin(), pool);
  return pool;
}

}  // namespace runnel
