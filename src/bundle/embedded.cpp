#include "bundle/embedded.h"

#include <algorithm>

#include "graph/fail.h"

namespace runnel::bundle {
namespace {

struct EmbeddedFile {
  std::string_view path;
  std::string_view text;
};

constexpr EmbeddedFile embedded_files[] = {
#include "embedded_files.inc"
};

}  // namespace

std::string_view embedded_file(std::string_view path) {
  const auto* found = std::ranges::find(embedded_files, path, &EmbeddedFile::path);
  if (found == std::end(embedded_files)) fail("this build of Runnel lacks the file {}", path);
  return found->text;
}

void add_kernel_header(Files& files, const std::string& header) {
  const std::string_view text = embedded_file("kernels/" + header);
  if (!files.emplace(fmt::format("{}/{}", kernel_folder, header), text).second) return;
  constexpr std::string_view directive = "\n#include \"";
  const std::filesystem::path folder = std::filesystem::path(header).parent_path();
  for (size_t at = text.find(directive); at != text.npos; at = text.find(directive, at)) {
    at += directive.size();
    const std::string_view included = text.substr(at, text.find('"', at) - at);
    add_kernel_header(files, (folder / included).lexically_normal().string());
  }
}

}  // namespace runnel::bundle
