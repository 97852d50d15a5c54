#pragma once

#include <fmt/core.h>

#include "runnel/error.h"

namespace runnel {

[[noreturn]] void throw_error(fmt::string_view message, fmt::format_args args);
[[noreturn]] void throw_unsupported(fmt::string_view message, fmt::format_args args);
/// An error of the same class, with `place` in front of its message.
[[noreturn]] void throw_located(const Error& error, fmt::string_view place);

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw_error(message, fmt::make_format_args(args...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> message, Args&&... args) {
  throw_unsupported(message, fmt::make_format_args(args...));
}

/// Runs `body`, and puts `place()` in front of the message of any error that it throws.
template <class Place, class Body>
decltype(auto) located(Place place, Body body) {
  try {
    return body();
  } catch (const Error& error) {
    throw_located(error, place());
  }
}

}  // namespace runnel
