// Commands that take no data still need fixed shapes. Most open dimensions are a batch.
#pragma once

#include <map>
#include <string>

#include "runnel/model.h"

namespace runnel::cli {

using Shapes = std::map<std::string, Shape>;

/// A shape for each input that is open in both the model and the options, with 1 for every unknown.
Shapes assume_shapes(const Model& model, const Options& options);

/// A phrase that says so, with the flags that would choose otherwise.
std::string describe_assumed(const Shapes& assumed);

/// Loads the model again, with the assumed shapes too. Errors mention them.
Stream open_stream(const std::filesystem::path& path, Options options, const Shapes& assumed);

}  // namespace runnel::cli
