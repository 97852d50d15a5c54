// Names and data from a model, made safe to write into C and C++.
#pragma once

#include <string>
#include <string_view>

namespace runnel::bundle {

/// A string literal of the same bytes. It is also safe inside either kind of comment.
std::string string_literal(std::string_view text);
/// For inside an array's braces.
std::string byte_literals(std::string_view bytes);

/// With `_` for each character outside [A-Za-z0-9_].
std::string identifier_characters(std::string_view text);
/// Glow's rule for making those into an identifier.
std::string without_leading_digit(const std::string& characters);
std::string upper_case(std::string text);

/// Throws unless `name` can be that of a bundle's function.
void check_bundle_name(const std::string& name);

}  // namespace runnel::bundle
