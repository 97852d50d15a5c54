#include "quantize/calibration.h"

#include <algorithm>
#include <cmath>

#include "formats/cell_metadata.h"
#include "quantize/layers.h"
#include "quantize/probe.h"

namespace runnel::quantiser {
namespace {

/// Calibration sees a cell only between samples, and a longer stream may take it further.
constexpr float cell_headroom = 2;

int cell_bits_for(const Range& range) {
  const float whole_bits = std::ceil(std::log2(range.magnitude() * cell_headroom));
  return static_cast<int>(std::clamp<float>(onnx::max_cell_bits - whole_bits, 0, finest_cell_bits));
}

/// Clipped scores tie with each other, and a clipped hidden state is fed back at every step.
NameSet never_clipped(const SourceGraph& graph, const TensorFacts& facts) {
  NameSet names;
  for (const SourceNode& node : graph.nodes) {
    const Names moved = moved_inputs(node, facts);
    if (is_recurrent(node) || (moved.size() == 1 && names.contains(moved[0])))
      names.insert(node.outputs.begin(), node.outputs.end());
  }
  for (const TensorInfo& output : graph.outputs) names.insert(output.name);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const Names moved = moved_inputs(*node, facts);
    if (!moved.empty() && std::ranges::any_of(node->outputs, [&](const std::string& name) {
          return names.contains(name);
        }))
      names.insert(moved.begin(), moved.end());
  }
  return names;
}

}  // namespace

std::string exposed_cell(Editor& editor, SourceNode& lstm) {
  constexpr size_t cell_output = 2;
  lstm.outputs.resize(cell_output + 1);
  if (lstm.outputs[cell_output].empty())
    lstm.outputs[cell_output] = editor.fresh(display_name(lstm) + "/cell");
  return lstm.outputs[cell_output];
}

Calibrated calibrate(const SourceModel& model, const TensorFacts& facts, const Samples& samples,
                     const QuantizeOptions& options) {
  SourceModel probed = model;
  Editor editor(probed.graph);
  Names watched = facts.activations();
  std::map<size_t, size_t> watched_cells;
  Calibrated calibrated;
  for (size_t index = 0; index < probed.graph.nodes.size(); ++index) {
    SourceNode& node = probed.graph.nodes[index];
    if (!is_any_of(node, {"LSTM"})) continue;
    watched_cells[index] = watched.size();
    watched.push_back(exposed_cell(editor, node));
  }
  const auto run = [&](std::string_view stage, auto observe) {
    Probe probe(probed, samples, watched);
    for (int64_t sample = 0; sample < samples.count(); ++sample) {
      probe.step(sample);
      observe(probe);
      if (options.progress) options.progress(stage, sample + 1, samples.count());
    }
  };

  std::vector<Range> ranges(watched.size());
  run("finding ranges", [&](const Probe& probe) {
    for (size_t index = 0; index < ranges.size(); ++index) ranges[index].include(probe[index]);
  });
  for (const auto& [node, index] : watched_cells)
    calibrated.cell_bits[node] = cell_bits_for(ranges[index]);

  if (options.method != Calibration::min_max) {
    const NameSet whole = never_clipped(probed.graph, facts);
    std::map<size_t, Histogram> histograms;
    for (size_t index = 0; index < ranges.size(); ++index) {
      const Range& range = ranges[index];
      if (range.is_finite && range.width() > 0 && !whole.contains(watched[index]))
        histograms.emplace(index, range);
    }
    run("filling histograms", [&](const Probe& probe) {
      for (auto& [index, histogram] : histograms) histogram.add(probe[index]);
    });
    for (const auto& [index, histogram] : histograms) {
      ranges[index] = options.method == Calibration::percentile
                          ? histogram.within_percentile(options.percentile)
                          : histogram.least_divergent();
    }
  }
  for (size_t index = 0; index < ranges.size(); ++index)
    calibrated.ranges[watched[index]] = ranges[index];
  return calibrated;
}

}  // namespace runnel::quantiser
