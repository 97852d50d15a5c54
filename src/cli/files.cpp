#include "cli/files.h"

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstring>

#include "formats/folders.h"

namespace runnel::cli {
namespace {

[[noreturn]] void fail_to(std::string_view action) {
  fail("cannot {}: {}", action, std::strerror(errno));
}

/// While this lives, the first signal that would end the process waits, so that files are removed.
class DeferredSignals {
 public:
  DeferredSignals() { handle_with(defer); }
  DeferredSignals(const DeferredSignals&) = delete;
  DeferredSignals& operator=(const DeferredSignals&) = delete;
  ~DeferredSignals() {
    handle_with(SIG_DFL);
    if (waiting != 0) std::raise(waiting);
  }

  static inline volatile std::sig_atomic_t waiting = 0;

 private:
  static void handle_with(void (*handler)(int)) {
    for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
      if (std::signal(number, handler) == SIG_IGN) std::signal(number, SIG_IGN);
    }
  }
  static void defer(int number) {
    waiting = number;
    handle_with(SIG_DFL);
  }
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

File temporary_file() { return open_file(TemporaryFolder().path() / "data", "w+b"); }

void write_bytes(std::FILE* file, std::span<const std::byte> bytes) {
  if (!bytes.empty() && std::fwrite(bytes.data(), bytes.size(), 1, file) != 1) fail_to("write");
}

void flush(std::FILE* file) {
  if (std::fflush(file) != 0) fail_to("write");
}

void replace_file(const std::filesystem::path& path,
                  const std::function<void(const std::filesystem::path&)>& write) {
  const DeferredSignals signals;
  const Replacement file(path);
  in_file(path, [&] { write(file.path()); });
  if (DeferredSignals::waiting == 0) file.commit();
}

void save_file(const std::filesystem::path& path, std::span<const std::byte> bytes) {
  replace_file(path, [&](const std::filesystem::path& partial) {
    const File file = open_file(partial, "wb");
    write_bytes(file.get(), bytes);
    flush(file.get());
  });
}

}  // namespace runnel::cli
