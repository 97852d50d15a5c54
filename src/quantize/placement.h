// Decides which tensors become int8, and which of them share a scale.
#pragma once

#include <map>
#include <string>

#include "quantize/calibration.h"
#include "quantize/layers.h"

namespace runnel::quantiser {

/// A float model, with all that is known of it before any layer is chosen.
struct Subject {
  const SourceModel& model;
  const TensorFacts& facts;
  const Calibrated& calibrated;
  /// Input to output.
  const std::map<std::string, std::string>& state;
  const QuantizeOptions& options;
};

struct Conversion {
  ops::Quantisation form;
  /// Tensors that share a scale have the same owner, which is one of them.
  std::string owner;
  /// Otherwise only these nodes read the rounded values, and the others the floats.
  bool is_for_all = false;
  std::set<size_t> readers;
};

using Conversions = std::map<std::string, Conversion, std::less<>>;

Conversions place_conversions(const Subject& subject, const Layers& layers);

/// The inputs and outputs that become int8.
NameSet integer_ports(const Subject& subject);

}  // namespace runnel::quantiser
