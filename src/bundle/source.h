// A plan as the files of a bundle.
#pragma once

#include <map>
#include <string>

#include "bundle/fixed_kernels.h"
#include "runnel/bundle.h"

namespace runnel::bundle {

/// All that decides a bundle's files.
struct Recipe {
  const Plan& plan;
  const Platform& platform;
  std::string name;
  Goal goal = Goal::speed;
  bool glow = false;
  /// For the state that the caller declared: the output that feeds each input.
  std::map<std::string, std::string> state_outputs{};
  /// By output, for a model that was converted to a stream.
  std::map<std::string, Timing> timing{};
};

/// No region is empty, since C has no empty arrays.
Footprint footprint_of(const Plan& plan);

/// NAME.h.
std::string header_source(const Recipe& recipe);
/// NAME.cpp. `checksum` is that of the weights.
std::string steps_source(const Recipe& recipe, const FixedKernels& kernels, uint32_t checksum);

Files bundle_files(const Recipe& recipe);

}  // namespace runnel::bundle
