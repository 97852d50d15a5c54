// Any field of a kernel's parameters as a C++ initialiser.
#pragma once

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace runnel::bundle {

using Literals = std::vector<std::string>;

template <class T>
std::string literal(const T& value);

template <class Struct>
Literals field_literals(const Struct& value) {
  return value.fields(
      [](const char*, const auto&... fields) { return Literals{literal(fields)...}; });
}

/// Leaves out the trailing members that would get the same value anyway.
inline std::string braced(Literals members, const Literals& defaults) {
  while (!members.empty() && members.back() == defaults[members.size() - 1]) members.pop_back();
  return fmt::format("{{{}}}", fmt::join(members, ", "));
}

/// GCC ends this signature with "= {runnel::kernels::Cell::rnn, ...}]", and Clang with "= <...>]".
template <auto... Values>
const char* signature_with() {
  return __PRETTY_FUNCTION__;
}

inline std::string listed_name(std::string_view signature, size_t position) {
  std::string_view rest = signature.substr(signature.rfind("= ") + 3);
  for (; position > 0; --position) rest = rest.substr(rest.find(' ')).substr(1);
  const std::string_view name = rest.substr(0, rest.find_first_of(",}>"));
  constexpr std::string_view scope = "runnel::kernels::";
  return std::string(name.starts_with(scope) ? name.substr(scope.size()) : name);
}

template <class Enum>
std::string enumerator(Enum value) {
  constexpr int most_enumerators = 64;
  const char* signature = []<int... Number>(std::integer_sequence<int, Number...>) {
    return signature_with<static_cast<Enum>(Number)...>();
  }(std::make_integer_sequence<int, most_enumerators>{});
  return listed_name(signature, static_cast<size_t>(value));
}

template <class Real>
std::string real_literal(Real value) {
  const char* suffix = std::is_same_v<Real, float> ? "f" : "";
  if (std::isnan(value)) return fmt::format("__builtin_nan{}(\"\")", suffix);
  if (std::isinf(value)) return fmt::format("{}__builtin_inf{}()", value < 0 ? "-" : "", suffix);
  // The shortest digits that read back as the same number.
  const std::string digits = fmt::format("{}", value);
  return digits + (digits.find_first_of(".e") == digits.npos ? ".0" : "") + suffix;
}

template <class T>
std::string literal(const T& value) {
  if constexpr (std::is_array_v<T>) {
    Literals elements;
    for (const auto& element : value) elements.push_back(literal(element));
    const std::remove_extent_t<T> omitted = {};
    return braced(elements, Literals(elements.size(), literal(omitted)));
  } else if constexpr (std::is_class_v<T>) {
    return braced(field_literals(value), field_literals(T{}));
  } else if constexpr (std::is_enum_v<T>) {
    return enumerator(value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return real_literal(value);
  } else if constexpr (sizeof(T) == sizeof(int64_t) && std::is_signed_v<T>) {
    return value == std::numeric_limits<T>::min() ? "INT64_MIN" : std::to_string(value);
  } else {
    return fmt::format("{}{}", value, sizeof(T) == sizeof(uint64_t) ? "U" : "");
  }
}

}  // namespace runnel::bundle
