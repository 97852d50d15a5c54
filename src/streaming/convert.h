#pragma once

#include <map>
#include <memory>
#include <string>

#include "graph/graph.h"
#include "runnel/stream.h"

namespace runnel::streaming {

struct StreamedInput {
  int axis = 0;
  /// In each step.
  int64_t frames = 1;
};

struct Request {
  /// By name. The other inputs are read afresh at every step.
  std::map<std::string, StreamedInput> inputs;
  /// As in StepForm.
  bool has_rings = true;
  /// As in Conversion.
  bool is_long = false;
};

struct StreamTiming {
  /// By name.
  std::map<std::string, Timing> outputs;
  /// The steps that a flush takes.
  int64_t flush_steps = 0;
  bool operator==(const StreamTiming&) const = default;
};

/// Turns an offline graph into the graph of one step, with state named as in state_names.h. At the
/// length that the graph was made for, the stream gives exactly the graph's outputs. Throws the
/// node and the reason if there is no such stream.
StreamTiming convert(Graph& graph, const Request& request);

/// Why a step cannot be made, in the form that every such error has.
[[noreturn]] void refuse(const Request& request, const Origin& node, std::string_view reason);

}  // namespace runnel::streaming
