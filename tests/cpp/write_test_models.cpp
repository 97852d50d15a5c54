// Writes the models of the C test into the folder that the argument names.
#include <filesystem>
#include <fstream>

#include "test_models.h"

int main(int argc, char** argv) {
  using namespace runnel::testing;
  if (argc != 2) return 2;
  const std::filesystem::path folder = argv[1];
  std::filesystem::create_directories(folder);
  for (const auto& [name, bytes] : {std::pair{"accumulator.onnx", accumulator_model()},
                                    {"lookup.onnx", lookup_model()},
                                    {"moving_sum.onnx", moving_sum_model()},
                                    {"unknown_operator.onnx", unknown_operator_model()}}) {
    std::ofstream file(folder / name, std::ios::binary);
    file.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
    if (!file.flush()) return 1;
  }
  return 0;
}
