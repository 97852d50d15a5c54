#include "bundle/library_cache.h"

#include <dlfcn.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <chrono>
#include <cstdlib>
#include <vector>

#include "formats/files.h"
#include "graph/fail.h"

namespace runnel::bundle {
namespace {

namespace fs = std::filesystem;

/// Hundreds of models.
constexpr uintmax_t default_max_bytes = 256 << 20;
/// No build takes this long, so its process was killed.
constexpr std::chrono::hours abandoned_after{24};

std::string_view setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

fs::path cache_folder() {
  if (!setting("XDG_CACHE_HOME").empty()) return fs::path(setting("XDG_CACHE_HOME")) / "runnel/jit";
  if (setting("HOME").empty()) fail("the JIT needs a cache folder; set HOME or XDG_CACHE_HOME");
  return fs::path(setting("HOME")) / ".cache/runnel/jit";
}

uintmax_t cache_limit() {
  const std::string_view text = setting("RUNNEL_CACHE_BYTES");
  uintmax_t bytes = default_max_bytes;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), bytes);
  if (!text.empty() && (error != std::errc() || end != text.data() + text.size()))
    fail("RUNNEL_CACHE_BYTES is \"{}\", which is not a number of bytes", text);
  return bytes;
}

void make_private_folder(const fs::path& folder) {
  std::error_code ignored;
  fs::create_directories(folder.parent_path(), ignored);
  struct stat status = {};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      stat(folder.c_str(), &status) != 0) {
    fail("cannot make the JIT's cache \"{}\": {}; set XDG_CACHE_HOME", folder.string(),
         std::generic_category().message(errno));
  }
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    fail("other users can write to the JIT's cache \"{}\"; remove it, or set XDG_CACHE_HOME",
         folder.string());
  }
}

/// Ends each entry, since loading a library that is cut short crashes the process.
std::string seal_of(Digest key, std::string_view library) {
  const Digest seal = combine(key, digest_of(library));
  return {reinterpret_cast<const char*>(&seal), sizeof seal};
}

bool is_sealed(Digest key, const fs::path& path) try {
  const Tensor file = read_file(path);
  const std::string_view bytes(reinterpret_cast<const char*>(file.bytes().data()), file.size());
  return bytes.size() > sizeof(Digest) &&
         bytes.ends_with(seal_of(key, bytes.substr(0, bytes.size() - sizeof(Digest))));
} catch (const Error&) {
  return false;
}

Library load(const fs::path& path) {
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle != nullptr ? Library(handle, dlclose) : nullptr;
}

}  // namespace

LibraryCache::LibraryCache() : folder_(cache_folder()), max_bytes_(cache_limit()) {
  make_private_folder(folder_);
}

fs::path LibraryCache::path_of(Digest key) const {
  return folder_ / fmt::format("{:016x}{:016x}.so", key.high, key.low);
}

Library LibraryCache::find(Digest key) const {
  const fs::path path = path_of(key);
  if (!is_sealed(key, path)) return nullptr;
  std::error_code ignored;
  fs::last_write_time(path, fs::file_time_type::clock::now(), ignored);
  return load(path);
}

Library LibraryCache::add(Digest key, const TemporaryFolder& workspace,
                          const std::string& name) const {
  const std::string built = workspace.read(name);
  workspace.write({{name, built + seal_of(key, built)}});
  Library library = load(workspace.path() / name);
  if (!library) fail("cannot load the compiled model: {}", dlerror());
  // If this fails, the next process builds the library again.
  std::error_code ignored;
  fs::rename(workspace.path() / name, path_of(key), ignored);
  trim();
  return library;
}

void LibraryCache::trim() const {
  struct Entry {
    fs::file_time_type used;
    uintmax_t bytes;
    fs::path path;
  };
  std::vector<Entry> entries;
  // Another process may remove any entry at any time.
  std::error_code gone;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, gone)) {
    const fs::file_time_type used = file.last_write_time(gone);
    if (gone) continue;
    if (file.is_directory(gone)) {
      if (used + abandoned_after < fs::file_time_type::clock::now()) fs::remove_all(file, gone);
    } else if (const uintmax_t bytes = file.file_size(gone); !gone) {
      entries.push_back({used, bytes, file.path()});
    }
  }
  std::ranges::sort(entries, std::greater(), &Entry::used);
  uintmax_t total = 0;
  for (const Entry& entry : entries) {
    total += entry.bytes;
    if (total > max_bytes_) fs::remove(entry.path, gone);
  }
}

}  // namespace runnel::bundle
