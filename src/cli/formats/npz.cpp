#include "cli/formats/npz.h"

#include <zip.h>

#include <array>
#include <tuple>

#include "cli/formats/npy.h"

namespace runnel::cli {
namespace {

constexpr std::string_view member_suffix = ".npy";

using Archive = Owned<zip_t, zip_discard>;

Archive open_archive(const std::filesystem::path& path, int flags) {
  int code = 0;
  Archive archive(zip_open(path.c_str(), flags, &code));
  if (!archive) {
    zip_error_t error;
    zip_error_init_with_code(&error, code);
    const std::string reason = zip_error_strerror(&error);
    zip_error_fini(&error);
    fail("cannot open it as a .npz file: {}", reason);
  }
  return archive;
}

void check(bool succeeded, const Archive& archive) {
  if (!succeeded) fail("{}", zip_strerror(archive.get()));
}

/// Grows with what it reads, because the size that the archive states may be false.
std::vector<std::byte> read_member(const Archive& archive, zip_int64_t index) {
  const Owned<zip_file_t, zip_fclose> member(zip_fopen_index(archive.get(), index, 0));
  check(member != nullptr, archive);
  std::vector<std::byte> bytes;
  std::array<std::byte, 1 << 14> block;
  while (const zip_int64_t count = zip_fread(member.get(), block.data(), block.size())) {
    if (count < 0) fail("{}", zip_file_strerror(member.get()));
    bytes.insert(bytes.end(), block.begin(), block.begin() + count);
  }
  return bytes;
}

void add_member(const Archive& archive, const Recording& recording) {
  File file = temporary_file();
  write_npy(file.get(), recording);
  std::rewind(file.get());
  // The source takes over the file, and the archive takes over the source.
  Owned<zip_source_t, zip_source_free> source(
      zip_source_filep(archive.get(), file.release(), 0, -1));
  check(source != nullptr, archive);
  const std::string name = recording.name() + std::string(member_suffix);
  const zip_int64_t index = zip_file_add(archive.get(), name.c_str(), source.get(), 0);
  check(index >= 0, archive);
  std::ignore = source.release();
  check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0, archive);
}

}  // namespace

Tensors read_npz(const std::filesystem::path& path) {
  const Archive archive = open_archive(path, ZIP_RDONLY);
  Tensors arrays;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    const char* member = zip_get_name(archive.get(), index, 0);
    check(member != nullptr, archive);
    std::string name = member;
    if (!name.ends_with(member_suffix)) continue;
    name.resize(name.size() - member_suffix.size());
    arrays[name] = located([&] { return fmt::format("array \"{}\"", name); },
                           [&] { return read_npy(read_member(archive, index)); });
  }
  if (arrays.empty()) fail("the archive holds no array");
  return arrays;
}

void write_npz(const std::filesystem::path& path, const Recordings& recordings) {
  Archive archive = open_archive(path, ZIP_CREATE | ZIP_TRUNCATE);
  for (const Recording& recording : recordings) add_member(archive, recording);
  check(zip_close(archive.get()) == 0, archive);
  std::ignore = archive.release();
}

}  // namespace runnel::cli
