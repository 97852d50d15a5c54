#include "formats/foreign_files.h"

#include "graph/fail.h"

namespace runnel {

void refuse_foreign_file(std::string_view bytes) {
  if (bytes.empty()) fail("the file is empty");
  if (bytes.starts_with("version https://git-lfs")) {
    fail("this is a Git LFS pointer, not the model; fetch the real file with `git lfs pull`");
  }
  constexpr const char* from_pytorch = "export it to ONNX with torch.onnx.export";
  constexpr const char* from_keras = "export it with model.export(path, format=\"onnx\")";
  if (bytes.starts_with("PK\x03\x04")) {
    // A zip archive ends with the names of its members.
    constexpr size_t directory_bytes = 1 << 20;
    const std::string_view end =
        bytes.substr(bytes.size() - std::min(bytes.size(), directory_bytes));
    if (end.find("data.pkl") != end.npos) fail("this is a PyTorch file; {}", from_pytorch);
    if (end.find("model.weights.h5") != end.npos) fail("this is a Keras file; {}", from_keras);
    fail("this is a zip archive, as .pt and .keras files are; export the model to ONNX");
  }
  if (bytes.starts_with("\x80\x02") || bytes.starts_with("\x80\x04")) {
    fail("this is a Python pickle; if it holds a PyTorch model, {}", from_pytorch);
  }
  if (bytes.starts_with("\x89HDF")) {
    fail("this is an HDF5 file; if it holds a Keras model, {}", from_keras);
  }
  if (bytes.starts_with("<!DOCTYPE") || bytes.starts_with("<!doctype")) {
    fail("this is a web page, not the model; download the raw file");
  }
}

}  // namespace runnel
