// Source files that are part of the library, so that an installed Runnel needs no source tree.
#pragma once

#include <string>
#include <string_view>

#include "formats/folders.h"

namespace runnel::bundle {

/// Beside a bundle's source. Bundles in one folder share it.
constexpr std::string_view kernel_folder = "runnel_kernels";

/// By its path under src/.
std::string_view embedded_file(std::string_view path);

/// Adds a header of src/kernels, and those that it includes, under `kernel_folder`.
void add_kernel_header(Files& files, const std::string& header);

}  // namespace runnel::bundle
