#include "cli/assumed_shapes.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/inputs.h"
#include "compiler/configured_model.h"
#include "graph/fail.h"

namespace runnel::cli {

Shapes assume_shapes(const Model& model, const Options& options) {
  Shapes assumed;
  for (const TensorInfo& input : model.inputs()) {
    const bool is_open = !is_fixed(model.configured().without_time(input));
    if (!input.has_rank || !is_open || options.shapes.contains(input.name)) continue;
    Shape& shape = assumed[input.name] = input.shape;
    std::ranges::replace(shape, -1, 1);
    shape = with_model_time(model, input.name, shape);
  }
  return assumed;
}

std::string describe_assumed(const Shapes& assumed) {
  std::string text = "with open dimensions taken as 1 (";
  for (const auto& [name, shape] : assumed) {
    text += fmt::format("--shape {}={} ", name, fmt::join(shape, ","));
  }
  text.back() = ')';
  return text;
}

Stream open_stream(const std::filesystem::path& path, Options options, const Shapes& assumed) {
  options.shapes.insert(assumed.begin(), assumed.end());
  const auto open = [&] { return Model::load(path, options).stream(); };
  return assumed.empty() ? open() : located([&] { return describe_assumed(assumed); }, open);
}

}  // namespace runnel::cli
