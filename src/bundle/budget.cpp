#include "bundle/budget.h"

#include <algorithm>

#include "graph/fail.h"
#include "plan/summary.h"

namespace runnel::bundle {
namespace {

std::string costliest(const Plan& plan, size_t Layer::* cost) {
  constexpr size_t listed = 5;
  std::vector<Layer> layers = summarise(plan).layers;
  std::erase_if(layers, [&](const Layer& layer) { return layer.*cost == 0; });
  std::ranges::sort(layers, std::greater(), cost);
  layers.resize(std::min(layers.size(), listed));
  std::string text;
  for (const Layer& layer : layers) {
    text += fmt::format("\n  {:>9}  \"{}\" ({}) {}", layer.*cost, layer.name, layer.op,
                        to_string(layer.shape));
  }
  return text.empty() ? " none" : text;
}

}  // namespace

void check_ram(const Plan& plan, const Footprint& footprint, std::optional<size_t> limit) {
  if (!limit || footprint.ram_bytes() <= *limit) return;
  fail(
      "the bundle needs {} bytes of RAM ({} for inputs, outputs and state, {} of scratch), over "
      "the limit of {}; the layers with the most scratch in use:{}",
      footprint.ram_bytes(), footprint.io_bytes, footprint.scratch_bytes, *limit,
      costliest(plan, &Layer::live_bytes));
}

void check_flash(const Plan& plan, const Footprint& footprint, std::optional<size_t> limit) {
  if (!limit || footprint.flash_bytes() <= *limit) return;
  const std::string parts = footprint.code_bytes
                                ? fmt::format("{} of weights, {} of code", footprint.constant_bytes,
                                              *footprint.code_bytes)
                                : "for its weights alone";
  fail(
      "the bundle needs {} bytes of flash ({}), over the limit of {}; the layers with the most "
      "weights:{}",
      footprint.flash_bytes(), parts, *limit, costliest(plan, &Layer::weight_bytes));
}

}  // namespace runnel::bundle
