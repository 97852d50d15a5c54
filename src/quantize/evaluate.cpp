#include "runnel/evaluate.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "compiler/configured_model.h"
#include "formats/cell_metadata.h"
#include "graph/fail.h"
#include "quantize/accuracy_floor.h"
#include "quantize/comparison.h"
#include "quantize/converters.h"
#include "quantize/prepare.h"
#include "quantize/probe.h"

namespace runnel {
namespace quantiser {
namespace {

constexpr int64_t drift_parts = 10;

/// The inputs for which the data is float, and the outputs.
NameSet float_ports(const ConfiguredModel& model, const Tensors& data) {
  const Names outputs = results_of(model.source().graph, model.options().state);
  NameSet names(outputs.begin(), outputs.end());
  for (const auto& [name, array] : data) {
    if (is_floating(array.type()) && !model.options().state.contains(name)) names.insert(name);
  }
  return names;
}

SourceModel with_float_ports(const ConfiguredModel& model, const Tensors& data) {
  SourceModel source = model.source();
  give_float_ports(source.graph, float_ports(model, data));
  return source;
}

/// The model's inputs, with the types that they have in `graph`.
std::vector<TensorInfo> retyped_inputs(const ConfiguredModel& model, const SourceGraph& graph) {
  std::vector<TensorInfo> inputs = model.inputs();
  for (TensorInfo& input : inputs)
    input.type = graph.inputs[find_named(graph.inputs, input.name, "input")].type;
  return inputs;
}

SourceModel exposed(SourceModel model, const Options& options, bool rebuilds) {
  model = with_layers_exposed(std::move(model), options);
  if (!rebuilds || was_rebuilt(model)) return model;
  fold_batch_norms(model.graph, options);
  rebuild_hidden_cells(model, options);
  return model;
}

/// One of the two models, ready to run on the data.
struct Contestant {
  /// With `rebuilds`, it gets the inner names that `quantize` gave to the other model.
  Contestant(const Model& model, const Tensors& data, bool rebuilds = false)
      : source(with_float_ports(model.configured(), data)),
        samples(data, retyped_inputs(model.configured(), source.graph),
                model.configured().options()),
        facts((source = exposed(source, samples.options(), rebuilds)).graph, samples.options()) {}

  Side side() const { return {source.graph, facts}; }
  /// Returns its position in the probe.
  size_t watch(const std::string& name) {
    watched.push_back(name);
    return watched.size() - 1;
  }
  void start() { probe.emplace(source, samples, watched); }

  SourceModel source;
  Samples samples;
  TensorFacts facts;
  /// The scores come first.
  Names watched;
  std::optional<Probe> probe;
  std::optional<AccuracyCount> accuracy;
};

class Evaluator {
 public:
  Evaluator(const Model& model, const Tensors& data, const EvaluateOptions& options)
      : options_(options), own_(model, data) {
    const Names outputs = results_of(own_.source.graph, own_.samples.options().state);
    choose_scores(outputs);
    if (options.against) {
      located([] { return "the other model"; },
              [&] { other_.emplace(*options.against, data, was_rebuilt(own_.source)); });
      compare_tensors(outputs);
    }
    watch_cells();
    own_.start();
    if (other_) other_->start();
    count_scores();
    if (data.contains(labels_array)) read_labels(data.at(labels_array));
    if (!other_ && labels_.size() == 0) {
      fail(
          "there is nothing to measure: give the data an array \"{}\", or name a model to compare "
          "with (--against)",
          labels_array);
    }
  }

  Evaluation run() {
    const int64_t count = own_.samples.count();
    for (int64_t sample = 0; sample < count; ++sample) {
      step(own_, sample);
      count_saturated_cells();
      if (other_) {
        step(*other_, sample);
        compare(sample);
      }
      if (options_.progress) options_.progress("evaluating", sample + 1, count);
    }
    return result();
  }

 private:
  void choose_scores(const Names& outputs) {
    if (options_.top_k < 1) fail("top-k is {}, but must be at least 1", options_.top_k);
    if (outputs.empty()) fail("every output of the model is state");
    const std::string& name = options_.output.empty() ? outputs[0] : options_.output;
    find_named(own_.source.graph.outputs, name, "output");
    own_.watch(name);
  }

  const Shape& scores_shape() const { return own_.probe->plan().outputs[0].info.shape; }

  void count_scores() {
    const int64_t size = element_count(scores_shape());
    if (size == 0) fail("output \"{}\" is empty", own_.watched[0]);
    score_count_ = scores_shape().empty() ? 1 : scores_shape().back();
    decisions_ = size / score_count_;
  }

  void compare_tensors(const Names& outputs) {
    other_->watch(pair_outputs(own_.side(), other_->side(), own_.watched)[0].other_name());
    compared_ = pair_outputs(own_.side(), other_->side(), outputs);
    output_count_ = compared_.size();
    std::ranges::move(pair_layers(own_.side(), other_->side()), std::back_inserter(compared_));
    for (const ComparedTensor& tensor : compared_) {
      own_.watch(tensor.own_name());
      other_->watch(tensor.other_name());
    }
    const Options& model_options = own_.samples.options();
    if (!model_options.state.empty() || !model_options.stream_axis.empty())
      drift_.resize(std::min(drift_parts, own_.samples.count()));
  }

  void read_labels(const Tensor& array) {
    const int64_t count = own_.samples.count();
    if (array.shape().empty() || array.shape()[0] != count ||
        std::ssize(array) != count * decisions_) {
      fail(
          "array \"{}\" has shape {}, but needs {} for each of {} samples, since output \"{}\" is "
          "{}",
          labels_array, to_string(array.shape()), decisions_, count, own_.watched[0],
          to_string(scores_shape()));
    }
    labels_ = converted_array(labels_array, array, DataType::int64);
    const int64_t classes = own_.accuracy.emplace(score_count_, options_.top_k).classes();
    if (other_) other_->accuracy = own_.accuracy;
    for (const int64_t label : labels_.values<int64_t>()) {
      if (label < 0 || label >= classes)
        fail("array \"{}\" holds {}, but the classes are 0 to {}", labels_array, label,
             classes - 1);
    }
  }

  void watch_cells() {
    Editor editor(own_.source.graph);
    for (SourceNode& node : own_.source.graph.nodes) {
      const auto bits =
          static_cast<int>(attribute_or<int64_t>(node, onnx::cell_bits_attribute, -1));
      if (bits < 0 || node.op != "LSTM") continue;
      cells_.push_back({{.layer = display_name(node), .limit = std::ldexp(INT16_MAX, -bits)},
                        own_.watch(exposed_cell(editor, node))});
    }
  }

  std::span<const float> scores(const Contestant& model, int64_t decision) const {
    return (*model.probe)[0].subspan(decision * score_count_, score_count_);
  }

  void step(Contestant& model, int64_t sample) const {
    model.probe->step(sample);
    if (!model.accuracy) return;
    for (int64_t decision = 0; decision < decisions_; ++decision) {
      model.accuracy->add(scores(model, decision),
                          labels_.values<int64_t>()[sample * decisions_ + decision]);
    }
  }

  void count_saturated_cells() {
    for (auto& [cell, position] : cells_) {
      const std::span<const float> values = (*own_.probe)[position];
      cell.values += std::ssize(values);
      cell.saturated += std::ranges::count_if(
          values, [limit = cell.limit](float value) { return std::abs(value) >= limit; });
    }
  }

  void compare(int64_t sample) {
    const Probe &own = *own_.probe, &other = *other_->probe;
    for (size_t index = 0; index < compared_.size(); ++index)
      compared_[index].add(own[index + 1], other[index + 1]);
    for (int64_t decision = 0; decision < decisions_; ++decision) {
      if (best_class(scores(own_, decision)) == best_class(scores(*other_, decision))) ++agreed_;
    }
    if (!drift_.empty())
      drift_[sample * std::ssize(drift_) / own_.samples.count()].add(own[0], other[0]);
  }

  Evaluation result() const {
    Evaluation found{.samples = own_.samples.count()};
    if (own_.accuracy) found.accuracy = own_.accuracy->result();
    for (const auto& [cell, position] : cells_) found.cells.push_back(cell);
    if (!other_) return found;
    if (other_->accuracy) found.against_accuracy = other_->accuracy->result();
    found.agreement =
        static_cast<double>(agreed_) / static_cast<double>(found.samples * decisions_);
    for (size_t index = 0; index < compared_.size(); ++index) {
      (index < output_count_ ? found.outputs : found.layers).push_back(compared_[index].result());
    }
    std::ranges::sort(found.layers, {},
                      [](const TensorError& each) { return std::tie(each.snr_db, each.tensor); });
    for (const Difference& part : drift_) found.drift_db.push_back(part.snr_db());
    return found;
  }

  const EvaluateOptions& options_;
  Contestant own_;
  std::optional<Contestant> other_;
  /// Each sample makes `decisions_`, each from this many scores.
  int64_t score_count_ = 0, decisions_ = 0;
  int64_t agreed_ = 0;
  Tensor labels_;
  /// The outputs, then the layers. In both probes they follow the scores.
  std::vector<ComparedTensor> compared_;
  size_t output_count_ = 0;
  std::vector<std::pair<CellSaturation, size_t>> cells_;
  std::vector<Difference> drift_;
};

}  // namespace
}  // namespace quantiser

Evaluation evaluate(const Model& model, const Tensors& data, const EvaluateOptions& options) {
  return quantiser::Evaluator(model, data, options).run();
}

}  // namespace runnel
