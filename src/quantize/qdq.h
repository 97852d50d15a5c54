#pragma once

#include "quantize/placement.h"

namespace runnel::quantiser {

/// The model with int8 weights, and QuantizeLinear and DequantizeLinear around its integer layers.
SourceModel in_qdq_form(const Subject& subject, const Layers& layers);

}  // namespace runnel::quantiser
