// Each command is a function of a plain struct. Only main.cpp sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.h"

namespace runnel::cli {

struct RunArguments : ModelArguments {
  std::vector<std::string> inputs;
  std::vector<std::string> selected;
  std::filesystem::path output;
  std::optional<int> rate;
  std::optional<int> hop;
};

struct BenchArguments : ModelArguments {
  std::vector<std::string> inputs;
  double seconds = 1;
  bool profile = false;
};

struct ExportArguments : ModelArguments {
  std::filesystem::path output;
};

void run(const RunArguments& arguments);
void export_step(const ExportArguments& arguments);
void inspect(const ModelArguments& arguments);
void bench(const BenchArguments& arguments);

}  // namespace runnel::cli
