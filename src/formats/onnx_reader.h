#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>

#include "graph/source.h"

namespace runnel {

/// External data is read from inside `folder`, and refused when there is none.
SourceModel read_onnx(std::span<const std::byte> bytes,
                      const std::optional<std::filesystem::path>& folder);

/// One serialised TensorProto, as in a `.pb` file.
Tensor read_onnx_tensor(std::span<const std::byte> bytes);

}  // namespace runnel
