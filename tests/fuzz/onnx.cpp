// The readers of ONNX models and tensors.
#include "compiler/specialise.h"
#include "exercise.h"
#include "formats/onnx_reader.h"
#include "formats/onnx_writer.h"
#include "formats/read_model.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace runnel;
  using namespace runnel::fuzzing;
  succeeds([&] {
    // This folder holds no file, so external data is looked for and never read.
    const SourceModel model = read_model(to_bytes(data, size), "no such folder");
    check_supported(model.graph);
    write_onnx(model);
  });
  succeeds([&] { read_onnx_tensor(to_bytes(data, size)); });
  return 0;
}
