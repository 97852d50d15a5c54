#include "graph/fail.h"

namespace runnel {

void throw_error(fmt::string_view message, fmt::format_args args) {
  throw Error(fmt::vformat(message, args));
}

void throw_unsupported(fmt::string_view message, fmt::format_args args) {
  throw UnsupportedError(fmt::vformat(message, args));
}

void throw_located(const Error& error, fmt::string_view place) {
  const std::string message = fmt::format("{}: {}", place, error.what());
  if (dynamic_cast<const UnsupportedError*>(&error) != nullptr) throw UnsupportedError(message);
  if (dynamic_cast<const Stopped*>(&error) != nullptr) throw Stopped(message);
  throw Error(message);
}

}  // namespace runnel
