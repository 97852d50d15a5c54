#include "graph/status.h"

#include <array>
#include <cstdio>

#include "graph/fail.h"

namespace runnel {
namespace {

thread_local std::array<char, 512> latest_failure;

}  // namespace

Status function_failure(std::string_view kind, std::string_view name,
                        std::string_view cause) noexcept {
  // fmt::format_to_n would put a second copy of fmt's formatter into the library.
  const auto size = [](std::string_view text) { return static_cast<int>(text.size()); };
  std::snprintf(latest_failure.data(), latest_failure.size(), "%.*s \"%.*s\" failed: %.*s",
                size(kind), kind.data(), size(name), name.data(), size(cause), cause.data());
  return Status::function_failed;
}

const char* describe(Status status) noexcept {
  switch (status) {
    case Status::ok: return "ok";
    case Status::stopped: return "after_layer stopped the run";
    case Status::function_failed:
      return latest_failure[0] != '\0' ? latest_failure.data() : "a function failed";
    default: return "an index or a sequence length is out of range";
  }
}

void fail_step(Status status, std::string_view place) {
  const std::string message =
      fmt::format("{}{}{}", place, place.empty() ? "" : ": ", describe(status));
  if (status == Status::stopped) throw Stopped(message);
  throw Error(message);
}

}  // namespace runnel
