#pragma once

#include <string>
#include <string_view>

#include "cli/inspection.h"

namespace runnel::cli {

/// One page with no script, which loads nothing.
std::string html_report(std::string_view title, const Inspection& found);

}  // namespace runnel::cli
