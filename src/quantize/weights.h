#pragma once

#include <optional>

#include "graph/digest.h"
#include "quantize/ranges.h"

namespace runnel::quantiser {

struct IntegerWeights {
  Weights integers;
  /// Both are scalars, or have an element for each channel along `axis`.
  Tensor scales, zero_points;
  std::optional<int> axis;
};

/// Symmetric int8, with a scale for each channel along `axis`, or else one for all.
IntegerWeights quantise_weights(const Weights& weights, std::optional<int> axis, Scales scales);
IntegerWeights quantise_weights(const Weights& weights, const ops::Quantisation& form);

/// The same values as uint8 around 128. Without VNNI, ONNX Runtime's products with int8 weights
/// saturate by default. Sparse weights stay as they are, since their zeros are not listed.
IntegerWeights as_unsigned(IntegerWeights weights);

}  // namespace runnel::quantiser
