#include "ops/weight_cache.h"

#include "ops/core/constant.h"

namespace runnel {

std::shared_ptr<const Tensor> WeightCache::elements_of(Value constant) {
  auto& entry =
      entries_[{*constant.node().recipe, constant.index(), constant.type(), constant.size()}];
  std::shared_ptr<const Tensor> elements = entry.lock();
  if (!elements) entry = elements = std::make_shared<const Tensor>(ops::evaluate(constant));
  return elements;
}

void WeightCache::prune() {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.expired(); });
  // Each new length of a convolution's input adds one, so they start again once there are many.
  constexpr size_t most_censuses = 4096;
  if (censuses.size() > most_censuses) censuses.clear();
}

}  // namespace runnel
