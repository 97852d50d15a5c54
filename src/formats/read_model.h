#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <span>

#include "graph/source.h"

namespace runnel {

/// ONNX or TFLite, told apart by content. ONNX's external data is read from inside `folder`.
SourceModel read_model(std::span<const std::byte> bytes,
                       const std::optional<std::filesystem::path>& folder);

}  // namespace runnel
