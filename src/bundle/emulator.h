#pragma once

#include <span>

#include "bundle/source.h"
#include "runnel/bundle.h"

namespace runnel::bundle {

/// The name by which the board's firmware calls its bundle.
constexpr const char* emulated_name = "model";

/// Builds the bundle and steps it on its platform's board. The frames must suit the plan's inputs.
/// Fills in all but the errors.
Emulation run_on_board(const Recipe& recipe, const Tool& compiler, std::span<const Tensors> frames);

}  // namespace runnel::bundle
