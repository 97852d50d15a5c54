// What the file of a model from the builder says beyond ONNX. docs/builder.md states the format.
#pragma once

#include <string_view>

#include "graph/source.h"

namespace runnel {

/// After a layer's name, for its output with the channels on axis 1. Its other inner tensors also
/// have a "/" in their names, and its outputs have none.
constexpr std::string_view channels_first_suffix = "/channels_first";

bool is_built(const SourceModel& model);
/// Turns the variables into what a file can hold: inputs, outputs and metadata that pairs them.
void mark_as_built(SourceModel& model);
/// For a model that is so marked: makes those pairs variables again, and gives it a digest of its
/// graph, so that a state saved from the built model also suits its file.
void restore_built(SourceModel& model);

}  // namespace runnel
