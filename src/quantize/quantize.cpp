#include "runnel/quantize.h"

#include <algorithm>
#include <cmath>

#include "compiler/configured_model.h"
#include "formats/onnx_writer.h"
#include "graph/fail.h"
#include "plan/summary.h"
#include "quantize/accuracy_floor.h"
#include "quantize/prepare.h"
#include "quantize/probe.h"
#include "quantize/qdq.h"

namespace runnel {
namespace quantiser {
namespace {

void check(const SourceModel& model, const QuantizeOptions& options) {
  if (!(options.percentile > 50 && options.percentile <= 100)) {
    fail("the percentile is {}, but must be above 50 and at most 100", options.percentile);
  }
  if (!std::isfinite(options.min_snr_db) || options.min_snr_db < 0) {
    fail("the least signal-to-noise ratio is {} dB, but must be 0 or more", options.min_snr_db);
  }
  for (const SourceNode& node : model.graph.nodes) {
    if (node.function) continue;
    if (node.op.contains("uantize") || node.op.starts_with("QLinear")) {
      fail("the model is already quantised: it has {}", describe(node));
    }
  }
  for (const SourceVariable& variable : model.variables) {
    if (!is_zeros(variable.initial)) {
      unsupported("variable \"{}\" does not start from zeros, as state in an ONNX file must",
                  variable.input);
    }
  }
}

bool matches(const SourceNode& node, std::string_view pattern) {
  // A rebuilt model's node has a dot and a number after the name of the one that it comes from.
  const std::string_view name = display_name(node), stem = name.substr(0, name.rfind('.'));
  const bool is_numbered =
      name.find_first_not_of("0123456789", stem.size() + 1) == std::string_view::npos;
  if (pattern == name || pattern == node.op || (is_numbered && pattern == stem)) return true;
  return pattern.ends_with('*') && name.starts_with(pattern.substr(0, pattern.size() - 1));
}

void keep_in_float(Layers& layers, const SourceGraph& graph, const std::string& pattern) {
  bool is_found = false;
  for (LayerGroup& layer : layers) {
    if (std::ranges::none_of(layer.nodes,
                             [&](size_t node) { return matches(graph.nodes[node], pattern); }))
      continue;
    layer.why_float = "it was asked for";
    is_found = true;
  }
  if (!is_found)
    fail("\"{}\" is to stay in float, but no layer has that name or operator", pattern);
}

void skip_infinite_layers(Layers& layers, const Subject& subject) {
  for (LayerGroup& layer : layers) {
    const SourceNode& node = subject.model.graph.nodes[layer.nodes[0]];
    for (const Names* side :
         {&std::as_const(layer).inputs, &std::as_const(layer).outputs, &node.inputs}) {
      for (const std::string& name : *side) {
        Range range;
        if (subject.facts.is_activation(name)) range = subject.calibrated.ranges.at(name);
        // A clamp's bound may well be infinite.
        if (subject.facts.is_weight(name) && layer.kind != LayerKind::table)
          range.include(subject.facts.weights(name).stored().values<float>());
        if (layer.is_integer() && !range.is_finite)
          layer.why_float = fmt::format("\"{}\" holds NaN or infinity", name);
      }
    }
  }
}

/// Asks the compiler, so that no layer is reported as integer and then runs in float.
void skip_layers_without_kernels(Layers& layers, const Subject& subject, const Samples& samples) {
  NameSet in_float;
  for (const Layer& step :
       summarise(Probe(in_qdq_form(subject, layers), samples, {}).plan()).layers) {
    // The conversion of a cell's state or a table's rows for the caller goes by that node's name.
    const bool only_converts = step.kernel == "map" && (step.op == "Gather" || step.op == "RNN" ||
                                                        step.op == "GRU" || step.op == "LSTM");
    if (is_floating(step.type) && !only_converts) in_float.insert(step.name);
  }
  for (LayerGroup& layer : layers) {
    const auto is_in_float = [&](size_t node) {
      return in_float.contains(display_name(subject.model.graph.nodes[node]));
    };
    if (layer.is_integer() && std::ranges::any_of(layer.nodes, is_in_float))
      layer.why_float = "no integer kernel takes it in this form";
  }
}

Quantized report(const Subject& subject, const Layers& layers) {
  Quantized result{.onnx = write_onnx(in_qdq_form(subject, layers))};
  for (const LayerGroup& layer : layers) {
    const SourceNode& node = subject.model.graph.nodes[layer.nodes[0]];
    if (layer.is_integer()) {
      result.integer_layers.push_back(display_name(node));
    } else {
      result.float_layers.push_back({display_name(node), node.op, layer.why_float});
    }
  }
  const Conversions conversions = place_conversions(subject, layers);
  for (const std::string& name : integer_ports(subject)) {
    const ops::Quantisation& form = conversions.at(name).form;
    result.integer_ports.push_back({name, form.scale, form.zero_point});
  }
  return result;
}

}  // namespace
}  // namespace quantiser

Calibration calibration_named(std::string_view name) {
  if (name == "min-max") return Calibration::min_max;
  if (name == "percentile") return Calibration::percentile;
  if (name == "kl") return Calibration::kl_divergence;
  fail("there is no method \"{}\"; the methods are min-max, percentile and kl", name);
}

Scales scales_named(std::string_view name) {
  if (name == "affine") return Scales::affine;
  if (name == "symmetric") return Scales::symmetric;
  if (name == "power-of-two") return Scales::power_of_two;
  fail("there are no \"{}\" scales; they may be affine, symmetric or power-of-two", name);
}

Quantized quantize(const Model& model, const Tensors& data, const QuantizeOptions& options) {
  using namespace quantiser;
  const ConfiguredModel& configured = model.configured();
  check(configured.source(), options);
  // How this model happens to be run must not shape the file.
  Options loading = configured.options();
  loading.optimise = true;
  loading.weights = DataType::float32;
  Samples samples(data, configured.inputs(), std::move(loading));
  samples.run_offline();
  SourceModel source = with_layers_exposed(configured.source(), samples.options());
  fold_batch_norms(source.graph, samples.options());
  rebuild_hidden_cells(source, samples.options());
  lower_opset(source.graph);

  const TensorFacts facts(source.graph, samples.options());
  Layers layers = find_layers(source.graph, facts);
  for (const std::string& pattern : options.keep_float)
    keep_in_float(layers, source.graph, pattern);
  const Calibrated calibrated = calibrate(source, facts, samples, options);
  const Subject subject{source, facts, calibrated, samples.options().state, options};
  for (LayerGroup& layer : layers) {
    if (calibrated.cell_bits.contains(layer.nodes[0]))
      layer.cell_bits = calibrated.cell_bits.at(layer.nodes[0]);
  }
  skip_infinite_layers(layers, subject);
  skip_layers_without_kernels(layers, subject, samples);
  skip_isolated_layers(layers, source.graph, facts);
  const std::optional<double> snr_db = meet_accuracy_floor(subject, samples, layers);

  Quantized result = report(subject, layers);
  result.snr_db = snr_db;
  result.was_rebuilt = was_rebuilt(source);
  return result;
}

}  // namespace runnel
