#include "cli/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "cli/files.h"

namespace runnel::cli {

Progress show_progress(bool logs_stages) {
  const bool is_watched = isatty(STDERR_FILENO) != 0;
  return [=](std::string_view stage, int64_t done, int64_t total) {
    constexpr std::string_view clear_line = "\r\033[K";
    const int64_t percent = done * 100 / total;
    if (is_watched && percent != (done - 1) * 100 / total) {
      fmt::print(stderr, "{}{}", clear_line,
                 done < total ? fmt::format("{}: {}%\r", stage, percent) : "");
    }
    if (logs_stages && done == total) {
      fmt::print("{}: {} of {}\n", stage, done, total);
      flush(stdout);
    }
  };
}

}  // namespace runnel::cli
