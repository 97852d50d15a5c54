// Limits on a bundle's memory. Each error lists the layers that cost the most.
#pragma once

#include <optional>

#include "plan/plan.h"
#include "runnel/bundle.h"

namespace runnel::bundle {

void check_ram(const Plan& plan, const Footprint& footprint, std::optional<size_t> limit);
void check_flash(const Plan& plan, const Footprint& footprint, std::optional<size_t> limit);

}  // namespace runnel::bundle
