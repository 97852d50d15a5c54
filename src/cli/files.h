#pragma once

#include <cstddef>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "graph/fail.h"

namespace runnel::cli {

/// A deleter that calls a C library's function.
template <auto release>
struct Releaser {
  void operator()(auto* handle) const { release(handle); }
};

template <class T, auto release>
using Owned = std::unique_ptr<T, Releaser<release>>;

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};

using File = std::unique_ptr<std::FILE, FileCloser>;

/// Puts the file's name in front of any error from `body`.
template <class Body>
decltype(auto) in_file(const std::filesystem::path& path, Body body) {
  return located([&] { return fmt::format("\"{}\"", path.string()); }, body);
}

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);

File open_file(const std::filesystem::path& path, const char* mode);
/// It has no name, so it vanishes however the process ends.
File temporary_file();
void write_bytes(std::FILE* file, std::span<const std::byte> bytes);
void flush(std::FILE* file);

/// `write` fills a new file, which takes the place of `path` only once it is whole. Errors name the
/// file.
void replace_file(const std::filesystem::path& path,
                  const std::function<void(const std::filesystem::path&)>& write);
/// The same for bytes that are at hand.
void save_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace runnel::cli
