// Chooses the lengths at which an offline model is specialised to be converted.
//
// One graph cannot tell "the first ten frames" from "all but the last ten", and a short one has
// lost part of its structure to the builders' shortcuts. So a model that takes any length is
// converted at two long ones, and streams only if both give the same step. One that takes only its
// own length is converted at that.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "streaming/convert.h"

namespace runnel::streaming {

/// The length of each streamed input, by name.
using Lengths = std::map<std::string, int64_t>;

struct OfflineModel {
  std::function<std::unique_ptr<Graph>(const Lengths&)> graph_at;
  std::map<std::string, int> axes;
  /// Those that the file or the options state.
  Lengths lengths;
  /// Whether the file itself fixes them.
  bool has_fixed_length = false;
};

struct StepGraph {
  std::unique_ptr<Graph> graph;
  StreamTiming timing;
};

/// `chunk` counts frames of the shortest input; one that is k times as long takes k times as many.
StepGraph make_step(const OfflineModel& model, int64_t chunk, bool has_rings);

}  // namespace runnel::streaming
