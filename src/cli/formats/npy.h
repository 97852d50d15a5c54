// NumPy's file of one array.
#pragma once

#include <cstdio>
#include <span>

#include "cli/recording.h"

namespace runnel::cli {

/// In either byte order, and in C or Fortran order.
Tensor read_npy(std::span<const std::byte> bytes);
void write_npy(std::FILE* file, const Recording& recording);

}  // namespace runnel::cli
