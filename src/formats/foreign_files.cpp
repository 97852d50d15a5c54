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
  constexpr const char* as_input = "name the ONNX or TFLite file first, and give this as an input";
  if (bytes.starts_with("\x93NUMPY")) fail("this is a NumPy array, not a model; {}", as_input);
  for (const char* start : {"RIFF", "fLaC", "OggS", "ID3"}) {
    if (bytes.starts_with(start)) fail("this is audio, not a model; {}", as_input);
  }
  if (bytes.starts_with("\x1f\x8b")) fail("this is a gzip file; unpack it first");
  // Its header's length, in eight bytes, and then JSON.
  if (bytes.size() > 10 && bytes.substr(4, 6) == std::string_view("\0\0\0\0{\"", 6)) {
    fail("this is a safetensors file, which holds no graph; load it in PyTorch and {}",
         from_pytorch);
  }
  if (bytes.starts_with("PK\x03\x04")) {
    // A zip archive ends with the names of its members.
    constexpr size_t directory_bytes = 1 << 20;
    const std::string_view end =
        bytes.substr(bytes.size() - std::min(bytes.size(), directory_bytes));
    if (end.contains("data.pkl")) fail("this is a PyTorch file; {}", from_pytorch);
    if (end.contains("model.weights.h5")) fail("this is a Keras file; {}", from_keras);
    if (end.contains(".npy")) fail("these are NumPy arrays, not a model; {}", as_input);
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
