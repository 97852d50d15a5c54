// The timing of the outputs of a model with --stream-axis.
#pragma once

#include <map>
#include <string>

#include "cli/formats/json.h"
#include "runnel/stream.h"

namespace runnel::cli {

Json timing_json(const std::map<std::string, Timing>& timing);
void print_timing(const std::map<std::string, Timing>& timing);

}  // namespace runnel::cli
