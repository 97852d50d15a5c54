#pragma once

#include "engine/execution.h"
#include "graph/digest.h"
#include "runnel/stream.h"

namespace runnel {

struct Stream::Impl {
  Impl(std::shared_ptr<const Plan> plan, Digest model);

  Execution execution;
  /// ConfiguredModel::identity.
  Digest identity;
  std::vector<TensorInfo> inputs, outputs;
};

}  // namespace runnel
