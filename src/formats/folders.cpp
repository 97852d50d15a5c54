#include "formats/folders.h"

#include <cerrno>
#include <cstdlib>
#include <deque>
#include <fstream>

#include "formats/files.h"
#include "graph/fail.h"

namespace runnel {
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

void write_file(const fs::path& path, const fs::path& shown, const auto& contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  if (!file) check_written(shown, {errno, std::generic_category()});
}

fs::file_status status_of(const fs::path& path) {
  std::error_code missing;
  const fs::file_status status = fs::status(path, missing);
  if (fs::is_directory(status) || !path.has_filename())
    check_written(path, make_error_code(std::errc::is_a_directory));
  return status;
}

fs::path behind_links(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(fs::absolute(path), error);
  check_written(path, error);
  return real;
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
    write_file(path_ / name, path_ / name, contents);
  }
}

std::string TemporaryFolder::read(const std::string& name) const {
  const Tensor contents = read_file(path_ / name);
  return {reinterpret_cast<const char*>(contents.bytes().data()), contents.size()};
}

// Beside the target, because a rename is atomic only within one file system.
Replacement::Replacement(const fs::path& target)
    : old_(status_of(target)),
      target_(fs::is_other(old_) ? target : behind_links(target)),
      staging_(fs::is_other(old_) ? system_folder() : target_.parent_path()) {}

void Replacement::write(std::string_view contents) const { write_file(path(), target_, contents); }

void Replacement::commit() const {
  if (fs::is_other(old_))
    return write_file(target_, target_, std::ifstream(path(), std::ios::binary).rdbuf());
  std::error_code error;
  // Some file systems have no permissions.
  if (fs::exists(old_)) fs::permissions(path(), old_.permissions(), error);
  fs::rename(path(), target_, error);
  check_written(target_, error);
}

void replace_files(const fs::path& folder, const Files& files) {
  std::deque<Replacement> staged;
  for (const auto& [name, contents] : files) {
    make_folder((folder / name).parent_path());
    staged.emplace_back(folder / name).write(contents);
  }
  for (const Replacement& file : staged) file.commit();
}

}  // namespace runnel
