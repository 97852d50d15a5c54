#pragma once

#include <string_view>
#include <vector>

namespace runnel {

std::vector<std::string_view> split_text(std::string_view text, char separator);
bool equal_ignoring_case(std::string_view first, std::string_view second);

}  // namespace runnel
