#include "quantize/accuracy_floor.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "quantize/converters.h"
#include "quantize/measures.h"
#include "quantize/probe.h"
#include "quantize/qdq.h"

namespace runnel::quantiser {
namespace {

/// Int8 ports have noise of their own, which no layer can undo. The layers may add as much again.
constexpr double port_margin_db = 3;
/// A smaller gain is as likely to be chance, and is not worth a cell's range.
constexpr double least_gain_db = 0.25;

/// Compares quantised forms of a model with its float outputs.
class Judge {
 public:
  Judge(const Subject& subject, const Samples& samples, Names outputs)
      : subject_(subject),
        samples_(samples),
        outputs_(std::move(outputs)),
        expected_(outputs_.size()) {
    Probe probe(subject.model, samples, outputs_);
    for (int64_t sample = 0; sample < samples.count(); ++sample) {
      probe.step(sample);
      for (size_t index = 0; index < outputs_.size(); ++index)
        std::ranges::copy(probe[index], std::back_inserter(expected_[index]));
    }
  }

  double snr_db(const Layers& layers) const {
    SourceModel model = in_qdq_form(subject_, layers);
    give_float_ports(model.graph, integer_ports(subject_));
    Probe probe(std::move(model), samples_, outputs_);
    std::vector<Difference> differences(outputs_.size());
    for (int64_t sample = 0; sample < samples_.count(); ++sample) {
      probe.step(sample);
      for (size_t index = 0; index < outputs_.size(); ++index) {
        const size_t size = probe[index].size();
        differences[index].add(probe[index],
                               std::span(expected_[index]).subspan(sample * size, size));
      }
    }
    return std::ranges::min(differences, {}, &Difference::snr_db).snr_db();
  }

 private:
  const Subject& subject_;
  const Samples& samples_;
  Names outputs_;
  std::vector<std::vector<float>> expected_;
};

/// A cell that counts up without end would leave few bits for the others, and usually loses nothing
/// by saturating. One that also counts down needs its range. Only a trial tells which it is.
double refine_cells(const Judge& judge, Layers& layers) {
  double best = judge.snr_db(layers);
  for (LayerGroup& layer : layers) {
    if (!layer.is_integer()) continue;
    const int widest = layer.cell_bits;
    for (int bits = finest_cell_bits; bits > widest; bits -= 2) {
      const int before = std::exchange(layer.cell_bits, bits);
      const double tried = judge.snr_db(layers);
      if (tried > best + least_gain_db) {
        best = tried;
      } else {
        layer.cell_bits = before;
      }
    }
  }
  return best;
}

Layers all_in_float(Layers layers) {
  for (LayerGroup& layer : layers) layer.why_float = "another layer is on trial";
  return layers;
}

/// The ratio with only one layer quantised, and that layer; the noisiest first.
std::vector<std::pair<double, size_t>> try_each_alone(const Judge& judge, const Layers& layers,
                                                      const Progress& progress) {
  const int64_t total = std::ranges::count_if(layers, &LayerGroup::is_integer);
  std::vector<std::pair<double, size_t>> trials;
  for (size_t index = 0; index < layers.size(); ++index) {
    if (!layers[index].is_integer()) continue;
    Layers alone = all_in_float(layers);
    alone[index] = layers[index];
    trials.emplace_back(judge.snr_db(alone), index);
    if (progress) progress("trying each layer alone", std::ssize(trials), total);
  }
  std::ranges::sort(trials);
  return trials;
}

}  // namespace

Names results_of(const SourceGraph& graph, const std::map<std::string, std::string>& state) {
  Names names;
  for (const TensorInfo& output : graph.outputs) names.push_back(output.name);
  for (const auto& [input, output] : state) std::erase(names, output);
  return names;
}

std::optional<double> meet_accuracy_floor(const Subject& subject, const Samples& samples,
                                          Layers& layers) {
  Names outputs = results_of(subject.model.graph, subject.state);
  std::erase_if(outputs,
                [&](const std::string& name) { return !subject.facts.is_activation(name); });
  if (outputs.empty()) return {};
  const Judge judge(subject, samples, std::move(outputs));
  double reached = refine_cells(judge, layers), floor = subject.options.min_snr_db;
  if (floor == 0 || reached >= floor) return reached;
  if (subject.options.integer_io)
    floor = std::min(floor, judge.snr_db(all_in_float(layers)) - port_margin_db);

  for (const auto& [alone, index] : try_each_alone(judge, layers, subject.options.progress)) {
    if (reached >= floor) break;
    if (!layers[index].is_integer()) continue;
    layers[index].why_float =
        fmt::format("quantised alone, it brings the output down to {:.1f} dB", alone);
    skip_isolated_layers(layers, subject.model.graph, subject.facts);
    reached = judge.snr_db(layers);
  }
  return reached;
}

}  // namespace runnel::quantiser
