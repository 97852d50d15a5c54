// Shared libraries that the JIT has built, kept on disk from one process to the next.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "formats/folders.h"
#include "graph/digest.h"

namespace runnel::bundle {

/// A handle from dlopen.
using Library = std::shared_ptr<void>;

/// Any number of processes may use one at once: an entry appears whole, by a rename, and stays
/// loaded in those that have it when another removes it.
class LibraryCache {
 public:
  /// Makes the folder, or throws if another user could write code into it.
  LibraryCache();

  /// On the cache's file system, for `add`.
  TemporaryFolder workspace() const { return TemporaryFolder(folder_); }
  /// Null if there is none, or it is damaged.
  Library find(Digest key) const;
  /// Loads a library and moves it into the cache, which then drops the least recently used.
  Library add(Digest key, const TemporaryFolder& workspace, const std::string& name) const;

 private:
  std::filesystem::path path_of(Digest key) const;
  void trim() const;

  std::filesystem::path folder_;
  uintmax_t max_bytes_;
};

}  // namespace runnel::bundle
