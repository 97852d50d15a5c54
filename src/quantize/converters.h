// The conversions in a model that is already quantised.
#pragma once

#include <vector>

#include "ops/core/quantise.h"
#include "quantize/editing.h"

namespace runnel::quantiser {

struct Converter {
  const SourceNode* node;
  ops::Quantisation form;
};

/// The graph's nodes of this operator, Q or DQ, that have one constant scale and zero point.
std::vector<Converter> find_converters(const SourceGraph& graph, std::string_view op);

/// Turns those of these inputs and outputs that are quantised into floats, under the same names.
void give_float_ports(SourceGraph& graph, const NameSet& names);

}  // namespace runnel::quantiser
