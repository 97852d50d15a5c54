#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace runnel {

/// Contents by relative path.
using Files = std::map<std::string, std::string>;

/// A new folder that only this user can enter, removed with all that it holds.
class TemporaryFolder {
 public:
  /// Inside the system's folder for temporary files.
  TemporaryFolder();
  explicit TemporaryFolder(const std::filesystem::path& parent);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  const std::filesystem::path& path() const { return path_; }
  void write(const Files& files) const;
  std::string read(const std::string& name) const;

 private:
  std::filesystem::path path_;
};

/// A file that takes the place of `target` only once it is whole. It keeps the old one's
/// permissions, and goes where a link leads. A pipe or device is sent its bytes instead.
class Replacement {
 public:
  explicit Replacement(const std::filesystem::path& target);

  /// Where to write it.
  std::filesystem::path path() const { return staging_.path() / "partial"; }
  void write(std::string_view contents) const;
  void commit() const;

 private:
  std::filesystem::file_status old_;
  std::filesystem::path target_;
  TemporaryFolder staging_;
};

/// Makes the folder if need be. No file in it changes until all the new ones are whole.
void replace_files(const std::filesystem::path& folder, const Files& files);

}  // namespace runnel
