#pragma once

#include "plan/plan.h"
#include "runnel/stream.h"

namespace runnel {

/// One layer for each step.
Summary summarise(const Plan& plan);

}  // namespace runnel
