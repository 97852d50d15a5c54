#pragma once

#include <cstddef>
#include <vector>

#include "graph/source.h"

namespace runnel {

/// The bytes of an ONNX file that holds its own weights. Each domain's opset is the one that its
/// nodes state. Throws if they state several, or if the file would pass protobuf's limit of 2 GiB.
std::vector<std::byte> write_onnx(const SourceModel& model);

}  // namespace runnel
