// The compiler and the kernels, on ONNX models that are mutated as graphs and so stay readable.
#include <algorithm>

#include "exercise.h"
#include "formats/onnx_reader.h"
#include "formats/onnx_writer.h"
#include "formats/read_model.h"
#include "mutate.h"

using namespace runnel;
using namespace runnel::fuzzing;

namespace {

/// Writes the model that `make` gives over `data`, and returns its size, or else 0.
template <class Make>
size_t write_over(uint8_t* data, size_t capacity, Make make) {
  std::vector<std::byte> file;
  if (!succeeds([&] { file = write_onnx(make()); }) || file.size() > capacity) return 0;
  std::ranges::copy(file, reinterpret_cast<std::byte*>(data));
  return file.size();
}

}  // namespace

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  const size_t written = write_over(data, capacity, [&] {
    SourceModel model = read_onnx(to_bytes(data, size), {});
    mutate(model.graph, seed);
    return model;
  });
  return written > 0 ? written : LLVMFuzzerMutate(data, size, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t* first, size_t first_size, const uint8_t* second,
                                 size_t second_size, uint8_t* data, size_t capacity,
                                 unsigned seed) {
  return write_over(data, capacity, [&] {
    SourceModel model = read_onnx(to_bytes(first, first_size), {});
    splice(model.graph, read_onnx(to_bytes(second, second_size), {}).graph, seed);
    return model;
  });
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int keep_out_of_corpus = -1;
  const bool is_model = succeeds([&] { exercise(read_model(to_bytes(data, size), {})); });
  return is_model ? 0 : keep_out_of_corpus;
}

}  // extern "C"
