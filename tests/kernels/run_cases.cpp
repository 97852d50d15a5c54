// Runs each folder's model.onnx on its input_K.pb and writes the raw output_K.bin. It needs no
// library of its own, so it can be cross-compiled and run under an emulator. A folder whose name
// ends in .int8 asks for such weights.
#include <cstdio>
#include <fstream>

#include "formats/files.h"
#include "formats/onnx_reader.h"
#include "runnel/runnel.hpp"

int main(int count, char** arguments) {
  std::puts(runnel::instruction_set());
  for (const std::filesystem::path folder : std::span(arguments, count).subspan(1)) {
    runnel::Options options;
    if (folder.extension() == ".int8") options.weights = runnel::DataType::int8;
    const runnel::Model model = runnel::Model::load(folder / "model.onnx", options);
    runnel::Tensors inputs;
    for (const runnel::TensorInfo& input : model.inputs()) {
      const runnel::Tensor file =
          runnel::read_file(folder / ("input_" + std::to_string(inputs.size()) + ".pb"));
      inputs[input.name] = runnel::read_onnx_tensor(file.bytes());
    }
    const runnel::Tensors outputs = model.run(inputs);
    for (size_t i = 0; i < model.outputs().size(); ++i) {
      const auto bytes = outputs.at(model.outputs()[i].name).bytes();
      std::ofstream(folder / ("output_" + std::to_string(i) + ".bin"), std::ios::binary)
          .write(reinterpret_cast<const char*>(bytes.data()),
                 static_cast<std::streamsize>(bytes.size()));
    }
  }
}
