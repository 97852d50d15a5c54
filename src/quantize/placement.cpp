#include "quantize/placement.h"

#include <algorithm>

namespace runnel::quantiser {
namespace {

/// What a tensor is read as, directly or after its elements have been moved. A recurrent layer
/// reads its state as floats, which a stream then keeps in 16 bits.
enum Use : unsigned { as_integers = 1, as_floats = 2 };

/// A part of a concatenation shares the whole's scale if that costs it at most one bit.
constexpr double max_widening = 2;

class Placer {
 public:
  Placer(const Subject& subject, const Layers& layers)
      : subject_(subject),
        graph_(subject.model.graph),
        facts_(subject.facts),
        ports_(integer_ports(subject)) {
    for (const LayerGroup& layer : layers) {
      if (!layer.is_integer()) continue;
      for (const size_t node : layer.nodes) integer_layers_[node] = &layer;
    }
  }

  Conversions place() {
    // The next state is wanted in whatever form the current one is.
    while (find_uses()) {
    }
    for (const TensorInfo& input : graph_.inputs) settle(input.name);
    for (size_t index = 0; index < graph_.nodes.size(); ++index) visit(index);
    for (const auto& [input, output] : subject_.state) {
      if (!on_grid_.contains(input) || !facts_.is_activation(output)) continue;
      convert_for_all(output);
      share_scale(input, output);
    }
    choose_forms();
    return std::move(conversions_);
  }

 private:
  const LayerGroup* integer_layer(size_t node) const {
    const auto found = integer_layers_.find(node);
    return found == integer_layers_.end() ? nullptr : found->second;
  }

  bool is_integer_input(size_t node, std::string_view name) const {
    const LayerGroup* layer = integer_layer(node);
    return layer != nullptr && std::ranges::contains(layer->inputs, name);
  }

  /// Returns whether it learnt anything.
  bool find_uses() {
    const auto before = uses_;
    for (const TensorInfo& output : graph_.outputs) {
      const auto pair = std::ranges::find(subject_.state, output.name,
                                          [](const auto& each) { return each.second; });
      uses_[output.name] |= pair != subject_.state.end()   ? uses_[pair->first]
                            : ports_.contains(output.name) ? as_integers
                                                           : as_floats;
    }
    for (size_t index = graph_.nodes.size(); index-- > 0;) {
      const SourceNode& node = graph_.nodes[index];
      if (reads_only_shape(node)) continue;
      const Names moved = moved_inputs(node, facts_);
      for (const std::string& input : moved) {
        for (const std::string& output : node.outputs) uses_[input] |= uses_[output];
      }
      if (!moved.empty()) continue;
      for (const std::string_view name : names_read(node)) {
        uses_[std::string(name)] |= is_integer_input(index, name) ? as_integers : as_floats;
      }
    }
    return uses_ != before;
  }

  void visit(size_t index) {
    const SourceNode& node = graph_.nodes[index];
    if (const Names moved = moved_inputs(node, facts_); !moved.empty()) {
      pass_through(node, moved);
    } else if (!reads_only_shape(node)) {
      for (const std::string& input : node.inputs) {
        if (is_integer_input(index, input)) conversions_[input].readers.insert(index);
      }
    }
    if (const LayerGroup* layer = integer_layer(index)) convert_outputs(*layer, node);
    for (const std::string& output : node.outputs) settle(output);
  }

  void convert_outputs(const LayerGroup& layer, const SourceNode& node) {
    for (const std::string& output : node.outputs) {
      if (std::ranges::contains(layer.outputs, output)) convert_for_all(output);
    }
    if (layer.kind == LayerKind::selection) share_scale(layer.inputs[0], layer.outputs[0]);
    if (layer.kind == LayerKind::lookup)
      table_ranges_[node.outputs[0]].include(facts_.elements(node.inputs[0]).values<float>());
    // The last hidden state is among the sequence's values.
    if (layer.kind == LayerKind::recurrent && !layer.outputs.empty() &&
        facts_.is_activation(name_at(node.outputs, 1))) {
      share_scale(layer.outputs[0], node.outputs[1]);
    }
  }

  void pass_through(const SourceNode& node, const Names& inputs) {
    for (const std::string& output : node.outputs) {
      if (!facts_.is_activation(output)) continue;
      bool stays_on_grid = true;
      for (const std::string& input : inputs) {
        const bool is_alike = inputs.size() == 1 ||
                              range_of(input).width() * max_widening >= range_of(output).width();
        const bool passes = is_alike && on_grid_.contains(input);
        if (passes) share_scale(input, output);
        stays_on_grid = stays_on_grid && passes;
      }
      if (stays_on_grid) on_grid_.insert(output);
    }
  }

  /// Floats are converted at the first tensor whose every reader can do with integers.
  void settle(const std::string& name) {
    if (!facts_.is_activation(name)) return;
    const bool is_due =
        uses_[name] == as_integers && !on_grid_.contains(name) && range_of(name).is_finite;
    if (is_due || ports_.contains(name)) convert_for_all(name);
  }

  void convert_for_all(const std::string& name) {
    conversions_[name].is_for_all = true;
    on_grid_.insert(name);
  }

  const Range& range_of(const std::string& name) const {
    const auto table = table_ranges_.find(name);
    return table != table_ranges_.end() ? table->second : subject_.calibrated.ranges.at(name);
  }

  std::string owner_of(std::string name) const {
    while (owners_.contains(name)) name = owners_.at(name);
    return name;
  }

  void share_scale(const std::string& first, const std::string& second) {
    const std::string owner = owner_of(first), other = owner_of(second);
    if (owner != other) owners_[other] = owner;
  }

  void choose_forms() {
    std::map<std::string, Range> shared;
    for (auto& [name, conversion] : conversions_) {
      conversion.owner = owner_of(name);
      shared[conversion.owner].include(range_of(name));
      shared[conversion.owner].include(range_of(conversion.owner));
    }
    for (auto& [name, conversion] : conversions_)
      conversion.form = form_for(shared[conversion.owner], subject_.options.scales);
  }

  const Subject& subject_;
  const SourceGraph& graph_;
  const TensorFacts& facts_;
  NameSet ports_;
  std::map<size_t, const LayerGroup*> integer_layers_;
  std::map<std::string, unsigned> uses_;
  /// Tensors that hold only values which their scale can express.
  NameSet on_grid_;
  /// A lookup may be asked for rows that calibration never saw.
  std::map<std::string, Range> table_ranges_;
  Renames owners_;
  Conversions conversions_;
};

}  // namespace

Conversions place_conversions(const Subject& subject, const Layers& layers) {
  return Placer(subject, layers).place();
}

NameSet integer_ports(const Subject& subject) {
  NameSet ports;
  if (!subject.options.integer_io) return ports;
  for (const auto* side : {&subject.model.graph.inputs, &subject.model.graph.outputs}) {
    for (const TensorInfo& port : *side) {
      if (subject.facts.is_activation(port.name)) ports.insert(port.name);
    }
  }
  for (const auto& [input, output] : subject.state) {
    ports.erase(input);
    ports.erase(output);
  }
  return ports;
}

}  // namespace runnel::quantiser
