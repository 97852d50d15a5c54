#pragma once

#include <span>

#include "engine/execution.h"
#include "quantize/editing.h"
#include "quantize/samples.h"

namespace runnel::quantiser {

/// Runs a model on the ordinary engine, sample after sample, and shows some of its inner tensors.
class Probe {
 public:
  /// The samples must outlive this.
  Probe(SourceModel model, const Samples& samples, const Names& watched);

  /// State carries on from the last call, unless the data says to restart.
  void step(int64_t sample);
  /// The tensor `watched[index]` as floats, until the next step.
  std::span<const float> operator[](size_t index) const;

  const Plan& plan() const { return execution_.plan(); }

 private:
  const Samples& samples_;
  Execution execution_;
};

}  // namespace runnel::quantiser
