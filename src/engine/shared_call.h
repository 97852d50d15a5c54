#pragma once

#include <memory>

#include "engine/call.h"
#include "engine/workers.h"
#include "plan/plan.h"

namespace runnel {

/// A call that does what `whole` does, on several threads when they are free, and what keeps it
/// alive. That is null if the step is too small or of a kind that is not shared.
struct SharedCall {
  Call call;
  std::shared_ptr<void> owner;
};
SharedCall share(const Plan& plan, const Step& step, const Call& whole,
                 const std::shared_ptr<Workers>& workers);

}  // namespace runnel
