#pragma once

#include <filesystem>
#include <map>
#include <string>

namespace runnel::bundle {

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

/// Makes the folder if need be. No file in it changes until all the new ones are whole.
void replace_files(const std::filesystem::path& folder, const Files& files);

}  // namespace runnel::bundle
