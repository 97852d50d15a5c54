// How a bundle calls the functions that its program defines.
#pragma once

#include <string>

#include "plan/user_call.h"

namespace runnel::bundle {

/// For the header. Empty if the plan calls none.
std::string function_declarations(const std::string& bundle, const Plan& plan);
/// The rest of a layer's function, after its array `operands`.
std::string call_statements(const std::string& bundle, const UserCall& call);

}  // namespace runnel::bundle
