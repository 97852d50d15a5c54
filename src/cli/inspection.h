// What `inspect` finds out, for its reports in text, JSON and HTML.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "cli/assumed_shapes.h"
#include "cli/formats/json.h"

namespace runnel::cli {

/// Where an intermediate tensor lies in scratch, and the layers from its first write to last read.
struct ScratchTensor {
  size_t offset = 0, bytes = 0;
  size_t first = 0, last = 0;
};

struct Inspection {
  Model model;
  Shapes assumed;
  std::optional<Summary> summary;
  std::map<std::string, Timing> timing;
  std::string why_no_summary;
  /// These two are for the HTML page. A model that cannot run on noise has no times.
  std::vector<double> layer_microseconds;
  std::vector<ScratchTensor> scratch;
};

Inspection examine(const ModelArguments& arguments, bool is_for_page);

/// Each dimension as its size, its name, or null.
Json shape_json(const TensorInfo& info);
std::string shape_text(const TensorInfo& info);
/// The options that would make the likely pairs state, each after a space.
std::string state_flags(const Model& model);

}  // namespace runnel::cli
