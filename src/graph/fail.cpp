#include "graph/fail.h"

namespace runnel {

void throw_error(fmt::string_view message, fmt::format_args args) {
  throw Error(fmt::vformat(message, args));
}

void throw_unsupported(fmt::string_view message, fmt::format_args args) {
  throw UnsupportedError(fmt::vformat(message, args));
}

}  // namespace runnel
