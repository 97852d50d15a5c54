// Other programs: compilers, linkers and emulators.
#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "formats/folders.h"

namespace runnel::bundle {

using Arguments = std::vector<std::string>;

struct Tool {
  /// The program, and the arguments that it always takes.
  Arguments command;
  /// Debian's and Ubuntu's, for the message when it is missing.
  std::string packages;
};

/// Runs a tool in `folder`, with no shell, and returns what it printed. Throws unless it succeeds.
std::string run(const Tool& tool, std::initializer_list<Arguments> arguments,
                const TemporaryFolder& folder);

}  // namespace runnel::bundle
