#pragma once

#include <cstddef>
#include <vector>

#include "graph/source.h"

namespace runnel {

/// A source graph does not record that a body's input or output is a sequence, as a file must.
void refuse_sequences_in_bodies(const SourceGraph& graph);

/// The bytes of an ONNX file that holds its own weights. Each domain's opset is the one that its
/// nodes state. Throws if they state several, or if the file would pass protobuf's limit of 2 GiB.
std::vector<std::byte> write_onnx(const SourceModel& model);

}  // namespace runnel
