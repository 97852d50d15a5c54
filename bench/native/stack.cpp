// Times one engine on a stack. It prints the median seconds per call, and writes y.bin.
#include "stack.h"

#include <fmt/format.h>

#include <fstream>

#include "clock.h"
#include "runnel/runnel.hpp"

namespace bench {

std::vector<float> Stack::read(const std::string& name) const {
  const std::filesystem::path path = folder / (name + ".bin");
  std::vector<float> values(std::filesystem::file_size(path) / sizeof(float));
  std::ifstream(path, std::ios::binary)
      .read(reinterpret_cast<char*>(values.data()), std::ssize(values) * int64_t{sizeof(float)});
  return values;
}

std::vector<std::string> Stack::inputs() const {
  std::vector<std::string> names = {"x"};
  for (int layer = 0; layer < depth; ++layer)
    names.insert(names.end(), {fmt::format("h{}", layer), fmt::format("c{}", layer)});
  return names;
}

Run with_runnel(const Stack& stack, const std::string& weights) {
  using runnel::DataType;
  runnel::Options options;
  options.threads = stack.threads;
  options.weights = weights == "f16"    ? DataType::float16
                    : weights == "int8" ? DataType::int8
                                        : DataType::float32;
  const auto stream = std::make_shared<runnel::Stream>(
      runnel::Model::load(stack.folder / "model.onnx", options).stream());
  for (const std::string& name : stack.inputs())
    std::ranges::copy(stack.read(name), stream->input(name).begin());
  return [stream, sequence = stream->output("y").data()] {
    stream->step();
    return sequence;
  };
}

}  // namespace bench

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words + 1, words + count);
  if (arguments.size() != 9) {
    throw std::invalid_argument(
        "give onnxruntime|onednn|f32|f16|int8 SECONDS FOLDER FEATURES UNITS DEPTH STEPS BATCH "
        "THREADS");
  }
  const auto number = [&](size_t index) { return std::stoi(arguments[index]); };
  const bench::Stack stack = {arguments[2], number(3), number(4), number(5),
                              number(6),    number(7), number(8)};
  const std::string& engine = arguments[0];
  const bench::Run run = engine == "onnxruntime" ? with_onnx_runtime(stack)
                         : engine == "onednn"    ? with_onednn(stack)
                                                 : with_runnel(stack, engine);
  const std::vector<double> times = bench::sorted_times(run, std::stod(arguments[1]));
  std::ofstream(stack.folder / "y.bin", std::ios::binary)
      .write(reinterpret_cast<const char*>(run()),
             stack.steps * stack.batch * stack.units * int64_t{sizeof(float)});
  fmt::print("{}\n", times[times.size() / 2]);
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "error: {}\n", error.what());
  return 1;
}
