#include "bundle/c_text.h"

#include <algorithm>
#include <cstdint>

#include "graph/fail.h"

namespace runnel::bundle {
namespace {

// <cctype> depends on the locale of the host program.
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_word(char c) { return is_digit(c) || is_lower(c) || (c >= 'A' && c <= 'Z') || c == '_'; }

/// The keywords of C and C++, and the global names that a bundle's own source needs.
constexpr std::string_view taken_names =
    " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t"
    " char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr"
    " constinit continue decltype default delete do double dynamic_cast else enum explicit export"
    " extern false float for friend goto if inline int long mutable namespace new noexcept not"
    " not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires"
    " restrict return short signed sizeof static static_assert static_cast struct switch template"
    " this thread_local throw true try typedef typeid typename typeof union unsigned using virtual"
    " void volatile wchar_t while xor xor_eq linux unix main memcpy memmove memset runnel std "
    "NULL ";

}  // namespace

std::string string_literal(std::string_view text) {
  // `?` could start a trigraph, and `*` could open or close a comment.
  constexpr std::string_view special = "\"\\?*";
  std::string literal = "\"";
  for (const char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && !special.contains(c);
    literal += is_plain ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<uint8_t>(c));
  }
  return literal + '"';
}

std::string byte_literals(std::string_view bytes) {
  constexpr size_t bytes_per_line = 16;
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    text += {'0', 'x', digits[bytes[i] >> 4 & 15], digits[bytes[i] & 15], ','};
    if ((i + 1) % bytes_per_line == 0 || i + 1 == bytes.size()) text += '\n';
  }
  return text;
}

std::string identifier_characters(std::string_view text) {
  std::string characters;
  for (const char c : text) {
    const bool continues_utf8 = (c & 0xc0) == 0x80;
    if (!continues_utf8) characters += is_word(c) ? c : '_';
  }
  return characters;
}

std::string without_leading_digit(const std::string& characters) {
  return !characters.empty() && is_digit(characters.front()) ? 'A' + characters : characters;
}

std::string upper_case(std::string text) {
  for (char& c : text) c = is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
  return text;
}

void check_bundle_name(const std::string& name) {
  if (name.empty() || is_digit(name.front()) || !std::ranges::all_of(name, is_word)) {
    fail("the bundle's name \"{}\" is not a C identifier; choose another with name (--name)", name);
  }
  if (taken_names.contains(' ' + name + ' ')) {
    fail("the bundle's name \"{}\" is reserved in C or C++; choose another with name (--name)",
         name);
  }
}

}  // namespace runnel::bundle
