#pragma once

#include "engine/execution.h"
#include "graph/digest.h"
#include "runnel/stream.h"
#include "streaming/convert.h"

namespace runnel {

struct Stream::Impl {
  Impl(std::shared_ptr<const Plan> plan, Digest model, const std::shared_ptr<Workers>& workers);

  Execution execution;
  /// ConfiguredModel::identity.
  Digest identity;
  std::vector<TensorInfo> inputs, outputs;
  /// Both are empty without `stream_axis`.
  std::map<std::string, int> time_axes;
  streaming::StreamTiming timing;
  /// Only after a step do the inputs and outputs belong with the state.
  enum class Event { reset, restore, step } latest = Event::reset;
};

}  // namespace runnel
