#include "formats/files.h"

#include <cerrno>
#include <fstream>

#include "graph/fail.h"
#include "graph/limits.h"

namespace runnel {

Tensor read_file(const std::filesystem::path& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  if (error) fail("cannot read the file: {}", error.message());
  if (size > limits::file_bytes) fail("the file is larger than the limit of 2 GiB");
  Tensor contents = Tensor::uninitialised(DataType::uint8, {static_cast<int64_t>(size)});
  std::ifstream file(path, std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(contents.bytes().data()),
                 static_cast<std::streamsize>(size))) {
    fail("cannot read the file: {}", std::generic_category().message(errno));
  }
  return contents;
}

}  // namespace runnel
