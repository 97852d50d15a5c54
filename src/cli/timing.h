// The outputs of a model with --stream-axis: their timing, and their frames in the offline order.
#pragma once

#include <map>
#include <string>

#include "cli/formats/json.h"
#include "runnel/stream.h"

namespace runnel::cli {

Json timing_json(const std::map<std::string, Timing>& timing);
void print_timing(const std::map<std::string, Timing>& timing);

/// The offline outputs, by stepping through the arrays and flushing.
Tensors run_to_end(Stream& stream, const Tensors& arrays);

}  // namespace runnel::cli
