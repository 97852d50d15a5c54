// Layers and their settings by name, which is how C and Python give them.
#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "runnel/layers.h"

namespace runnel::builder {

/// Numbers, flags and lists of sizes are tensors. A part of a layer, such as its activation, is a
/// list of one layer.
using Setting = std::variant<Tensor, std::string, std::vector<layers::Any>, layers::Csr>;

/// With its defaults. The kinds are those of docs/builder.md.
layers::Any layer_of_kind(std::string_view kind);
std::string_view kind_of(const layers::Any& layer);
/// Throws, naming the setting, if the layer has none such or the value does not suit it.
void set(layers::Any& layer, std::string_view name, const Setting& value);

}  // namespace runnel::builder
