#include "cli/files.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace runnel::cli {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  fail("cannot {}: {}", action, std::strerror(errno));
}

/// While this lives, a signal that ends the process first removes a file.
class RemovedOnSignal {
 public:
  explicit RemovedOnSignal(const std::filesystem::path& file) {
    doomed = file.c_str();
    for (const int number : signals) {
      if (std::signal(number, remove_and_end) == SIG_IGN) std::signal(number, SIG_IGN);
    }
  }
  RemovedOnSignal(const RemovedOnSignal&) = delete;
  RemovedOnSignal& operator=(const RemovedOnSignal&) = delete;
  ~RemovedOnSignal() { doomed = ""; }

 private:
  static void remove_and_end(int number) {
    unlink(doomed);
    std::signal(number, SIG_DFL);
    std::raise(number);
  }

  static constexpr int signals[] = {SIGHUP, SIGINT, SIGTERM};
  static inline std::atomic<const char*> doomed;
};

}  // namespace

std::string extension_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::ranges::transform(extension, extension.begin(),
                         [](unsigned char letter) { return std::tolower(letter); });
  return extension;
}

File open_file(const std::filesystem::path& path, const char* mode) {
  File file(std::fopen(path.c_str(), mode));
  if (!file) fail_to("open it");
  return file;
}

File temporary_file() {
  File file(std::tmpfile());
  if (!file) fail_to("make a temporary file");
  return file;
}

void write_bytes(std::FILE* file, std::span<const std::byte> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file) != 1) fail_to("write");
}

void flush(std::FILE* file) {
  if (std::fflush(file) != 0) fail_to("write");
}

void replace_file(const std::filesystem::path& path,
                  const std::function<void(const std::filesystem::path&)>& write) {
  // In the same folder, because a rename is atomic only within one file system.
  const auto partial = path.parent_path() / fmt::format(".runnel-{}.partial", getpid());
  const RemovedOnSignal guard(partial);
  try {
    write(partial);
    if (std::rename(partial.c_str(), path.c_str()) != 0) fail_to("replace it");
  } catch (...) {
    std::remove(partial.c_str());
    throw;
  }
}

void save_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  in_file(path, [&] {
    replace_file(path, [&](const std::filesystem::path& partial) {
      const File file = open_file(partial, "wb");
      write_bytes(file.get(), bytes);
      flush(file.get());
    });
  });
}

}  // namespace runnel::cli
