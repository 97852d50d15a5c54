#include "runnel/builder.h"

#include <algorithm>

#include "api/builder/by_name.h"
#include "api/builder/writer.h"
#include "formats/built_metadata.h"
#include "graph/source_edits.h"

namespace runnel {
namespace {

using builder::Flow;

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

/// "max_pool" for MaxPool, and "simple_rnn" for SimpleRNN.
std::string in_snake_case(std::string_view kind) {
  std::string name;
  for (size_t i = 0; i < kind.size(); ++i) {
    if (i > 0 && is_upper(kind[i]) && !is_upper(kind[i - 1])) name += '_';
    name += is_upper(kind[i]) ? static_cast<char>(kind[i] - 'A' + 'a') : kind[i];
  }
  return name;
}

void check_size(const Shape& shape) {
  if (shape.empty() || shape.size() > max_rank)
    fail("a tensor has 1 to {} axes with its batch, not {}", max_rank, shape.size());
  Shape known = shape;
  std::erase(known, builder::open);
  if (element_count(known) == 0) fail("a tensor of shape {} has no elements", to_string(shape));
}

bool is_recurrent_layer(const layers::Any& layer) {
  return std::holds_alternative<layers::Recurrent>(layer) ||
         std::holds_alternative<layers::Stack>(layer) ||
         std::holds_alternative<layers::Bidirectional>(layer);
}

}  // namespace

struct Builder::Impl {
  struct Known {
    Flow flow;
    TensorInfo info;
  };

  const Known& find(std::string_view name) const {
    const auto found = tensors.find(name);
    if (found == tensors.end()) fail("there is no input or layer \"{}\"", name);
    return found->second;
  }

  void check_new(const std::string& name) const {
    if (name.empty() || name.contains('/')) fail("a name must not be empty or contain \"/\"");
    if (tensors.contains(name)) fail("the name \"{}\" is taken", name);
  }

  std::string unused_name(std::string_view kind) {
    const std::string stem = in_snake_case(kind);
    for (int& number = numbers[stem];; ++number) {
      std::string name = number == 0 ? stem : fmt::format("{}_{}", stem, number);
      if (!tensors.contains(name)) return name;
    }
  }

  const TensorInfo& remember(const Flow& flow) {
    return tensors.emplace(flow.name, Known{flow, {flow.name, flow.type, flow.shape}})
        .first->second.info;
  }

  void wire(builder::Writer& out, const layers::Any& layer, const Wiring& wiring) const {
    if (latest.empty()) fail("the model has no input yet");
    for (const std::string& name : wiring.inputs) out.inputs.push_back(find(name).flow);
    if (wiring.inputs.empty()) out.inputs.push_back(find(latest[0]).flow);
    if (!wiring.lengths.empty()) out.lengths = find(wiring.lengths).flow;
    if (!wiring.attention.empty()) out.attention = find(wiring.attention).flow;
    for (const std::string& name : wiring.initial_state)
      out.initial_state.push_back(find(name).flow);
    if (!is_recurrent_layer(layer) && (out.lengths || out.attention || !out.initial_state.empty()))
      fail("only a recurrent layer takes lengths, attention or an initial state");
  }

  void add(const layers::Any& layer, const std::string& name, const Wiring& wiring) {
    check_new(name);
    builder::Writer out(name, layout);
    wire(out, layer, wiring);
    const Flow y = std::visit([&](const auto& each) { return builder::write(out, each); }, layer);
    check_size(y.shape);
    std::vector<Flow> results = {out.finish(y, name)};
    for (const auto& [suffix, flow] : out.extras) {
      check_new(name + suffix);
      results.push_back(out.finish(flow, name + suffix));
    }
    if (const auto* lambda = std::get_if<layers::Lambda>(&layer);
        lambda != nullptr && lambda->run) {
      const std::string& function = lambda->function.empty() ? name : lambda->function;
      if (!functions.emplace(function, UserFunction{lambda->run}).second)
        fail("another layer has already given the function \"{}\"", function);
    }

    std::ranges::move(out.part.graph.nodes, std::back_inserter(source.graph.nodes));
    std::ranges::move(out.part.variables, std::back_inserter(source.variables));
    source.graph.initializers.merge(out.part.graph.initializers);
    latest.clear();
    for (const Flow& result : results) latest.push_back(remember(result).name);
  }

  Layout layout;
  /// Without its variables' inputs and outputs.
  SourceModel source;
  std::map<std::string, Known, std::less<>> tensors;
  std::map<std::string, int> numbers;
  std::map<std::string, UserFunction> functions;
  std::vector<std::string> latest;
};

Layout layout_named(std::string_view name) {
  if (name == "keras") return Layout::keras;
  if (name == "torch") return Layout::torch;
  fail("there is no layout \"{}\"; the layouts are keras and torch", name);
}

Builder::Builder(Layout layout) : impl_(std::make_unique<Impl>()) { impl_->layout = layout; }
Builder::Builder(Builder&&) noexcept = default;
Builder& Builder::operator=(Builder&&) noexcept = default;
Builder::~Builder() = default;

std::string Builder::input(const std::string& name, const Shape& shape, DataType type) {
  located([&] { return fmt::format("input \"{}\"", name); },
          [&] {
            impl_->check_new(name);
            check_size(shape);
          });
  impl_->source.graph.inputs.push_back(impl_->remember({name, type, shape}));
  impl_->latest = {name};
  return name;
}

std::string Builder::add(const layers::Any& layer, const Wiring& wiring) {
  const std::string_view kind = builder::kind_of(layer);
  std::string name = wiring.name.empty() ? impl_->unused_name(kind) : wiring.name;
  located([&] { return fmt::format("layer \"{}\" ({})", name, kind); },
          [&] { impl_->add(layer, name, wiring); });
  return name;
}

const std::vector<std::string>& Builder::latest() const noexcept { return impl_->latest; }
const TensorInfo& Builder::info(std::string_view tensor) const { return impl_->find(tensor).info; }

void Builder::output(const std::string& tensor, const std::string& name) {
  SourceGraph& graph = impl_->source.graph;
  Flow flow = impl_->find(tensor).flow;
  if (!name.empty() && name != tensor) {
    located([&] { return fmt::format("output \"{}\"", name); }, [&] { impl_->check_new(name); });
    graph.nodes.push_back({name, "Identity", "", builder::opset, {tensor}, {name}});
    flow.name = name;
  } else if (std::ranges::contains(graph.outputs, tensor, &TensorInfo::name)) {
    fail("\"{}\" is an output already", tensor);
  }
  graph.outputs.push_back(impl_->remember(flow));
}

Model Builder::build(Options options) const {
  if (impl_->latest.empty()) fail("the model has no input yet");
  SourceModel source = impl_->source;
  if (source.graph.outputs.empty()) {
    for (const std::string& name : impl_->latest) source.graph.outputs.push_back(info(name));
  }
  mark_as_built(source);
  prune(source.graph);
  restore_built(source);
  options.functions.insert(impl_->functions.begin(), impl_->functions.end());
  return Model::of(std::move(source), options);
}

}  // namespace runnel
