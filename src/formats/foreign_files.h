#pragma once

#include <string_view>

namespace runnel {

/// Throws, saying what to do, if these are the bytes of a file that is often mistaken for a model.
void refuse_foreign_file(std::string_view bytes);

}  // namespace runnel
