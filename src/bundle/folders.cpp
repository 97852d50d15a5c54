#include "bundle/folders.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>

#include "formats/files.h"
#include "graph/fail.h"

namespace runnel::bundle {
namespace {

namespace fs = std::filesystem;

void check_written(const fs::path& path, std::error_code error) {
  if (error) fail("cannot write to \"{}\": {}", path.string(), error.message());
}

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  check_written(folder, error);
}

fs::path system_folder() {
  std::error_code error;
  fs::path folder = fs::temp_directory_path(error);
  if (error) fail("TMPDIR names no folder: {}", error.message());
  return folder;
}

}  // namespace

TemporaryFolder::TemporaryFolder() : TemporaryFolder(system_folder()) {}

TemporaryFolder::TemporaryFolder(const fs::path& parent) {
  std::string name = fs::absolute(parent / ".runnel-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr) check_written(parent, {errno, std::generic_category()});
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void TemporaryFolder::write(const Files& files) const {
  for (const auto& [name, contents] : files) {
    make_folder((path_ / name).parent_path());
    std::ofstream file(path_ / name, std::ios::binary);
    file << contents;
    file.close();
    if (!file) check_written(path_ / name, {errno, std::generic_category()});
  }
}

std::string TemporaryFolder::read(const std::string& name) const {
  const Tensor contents = read_file(path_ / name);
  return {reinterpret_cast<const char*>(contents.bytes().data()), contents.size()};
}

void replace_files(const fs::path& folder, const Files& files) {
  make_folder(folder);
  // In the same folder, because a rename is atomic only within one file system.
  const TemporaryFolder staged(folder);
  staged.write(files);
  for (const auto& [name, contents] : files) {
    make_folder((folder / name).parent_path());
    std::error_code ignored;
    if (fs::is_directory(folder / name, ignored))
      check_written(folder / name, make_error_code(std::errc::is_a_directory));
  }
  for (const auto& [name, contents] : files) {
    std::error_code error;
    fs::rename(staged.path() / name, folder / name, error);
    check_written(folder / name, error);
  }
}

}  // namespace runnel::bundle
