// Each command is a function of a plain struct. Only main.cpp sees CLI11, which is slow to compile.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "cli/arguments.h"
#include "runnel/bundle.h"
#include "runnel/evaluate.h"
#include "runnel/quantize.h"

namespace runnel::cli {

struct RunArguments : ModelArguments {
  std::vector<std::string> inputs;
  std::vector<std::string> selected;
  std::filesystem::path output;
  std::optional<int> rate;
  std::optional<int> hop;
};

struct InspectArguments : ModelArguments {
  std::filesystem::path html;
};

struct BenchArguments : ModelArguments {
  std::vector<std::string> inputs;
  double seconds = 1;
  bool profile = false;
};

struct ExportArguments : ModelArguments {
  std::filesystem::path output;
};

struct QuantizeArguments : ModelArguments {
  std::filesystem::path data;
  std::filesystem::path output;
  std::string method = "min-max";
  std::string scales = "affine";
  QuantizeOptions options;
};

struct EvaluateArguments : ModelArguments {
  std::filesystem::path data;
  std::filesystem::path against;
  std::string scores;
  int top_k = EvaluateOptions().top_k;
};

struct CompileArguments : ModelArguments {
  std::filesystem::path folder;
  std::optional<std::string> name;
  BundleOptions bundle;
};

struct EmulateArguments : RunArguments {
  BuildOptions build;
  std::optional<int> steps;
  double tolerance = 1e-3;
};

void run(const RunArguments& arguments);
void export_step(const ExportArguments& arguments);
void inspect(const InspectArguments& arguments);
void bench(const BenchArguments& arguments);
void quantize(const QuantizeArguments& arguments);
void evaluate(const EvaluateArguments& arguments);
void compile(const CompileArguments& arguments);
void emulate(const EmulateArguments& arguments);

}  // namespace runnel::cli
