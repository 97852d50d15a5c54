// A recurrent layer may have settings that ONNX has no place for. In memory they are attributes of
// the node. Other runtimes would refuse those, so in a file they are metadata of the model.
// docs/quantising.md states the format, which every later release must go on reading.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "graph/source.h"
#include "ops/onnx/own_domain.h"

namespace runnel {

bool is_recurrent(const SourceNode& node);
bool is_kept_in_metadata(std::string_view attribute);

/// Gives the nodes the attributes that the metadata states. Throws on an unknown version.
void apply_cell_metadata(SourceModel& model);
/// The model's metadata, brought up to date with its nodes' attributes.
std::map<std::string, std::string> metadata_with_cells(const SourceModel& model);

}  // namespace runnel
