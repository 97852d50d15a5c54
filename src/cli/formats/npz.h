// NumPy's archive of named arrays.
#pragma once

#include <filesystem>

#include "cli/recording.h"
#include "runnel/model.h"

namespace runnel::cli {

/// Compressed or not.
Tensors read_npz(const std::filesystem::path& path);
void write_npz(const std::filesystem::path& path, const Recordings& recordings);

}  // namespace runnel::cli
