#pragma once

#include <fmt/core.h>

#include "runnel/error.h"

namespace runnel {

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void unsupported(fmt::format_string<Args...> message, Args&&... args) {
  throw UnsupportedError(fmt::format(message, std::forward<Args>(args)...));
}

/// Runs `body`, and puts `place()` in front of the message of any error that it throws.
template <class Place, class Body>
decltype(auto) located(Place place, Body body) {
  try {
    return body();
  } catch (const UnsupportedError& error) {
    unsupported("{}: {}", place(), error.what());
  } catch (const Error& error) {
    fail("{}: {}", place(), error.what());
  }
}

}  // namespace runnel
