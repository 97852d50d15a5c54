#pragma once

#include <filesystem>

#include "runnel/tensor.h"

namespace runnel {

/// The whole file, as uint8.
Tensor read_file(const std::filesystem::path& path);

}  // namespace runnel
