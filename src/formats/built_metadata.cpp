#include "formats/built_metadata.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/metadata_version.h"
#include "graph/fail.h"
#include "graph/limits.h"

namespace runnel {
namespace {

constexpr MetadataVersion built_version = {"runnel.built", "1"};
/// Followed by an input's name. The value is the output that feeds it.
constexpr std::string_view state_prefix = "runnel.state.";

/// Saved state depends on what this gives, so it must not change.
class Digester {
 public:
  void operator()(const Weights& weights) { digest = combine(digest, weights.digest); }
  void operator()(const std::string& text) { digest = combine(digest, digest_of(text)); }
  void operator()(int64_t integer) { (*this)(std::to_string(integer)); }
  void operator()(float real) { digest = combine(digest, digest_of(Tensor::scalar(real))); }
  void operator()(const std::shared_ptr<const SourceGraph>& body) { (*this)(*body); }
  template <class T>
  void operator()(const std::vector<T>& list) {
    for (const T& item : list) (*this)(item);
  }
  void operator()(const SourceGraph& graph) {
    for (const SourceNode& node : graph.nodes) {
      (*this)(node.op);
      (*this)(node.inputs);
      (*this)(node.outputs);
      for (const auto& [name, value] : node.attributes) {
        (*this)(name);
        std::visit(*this, value);
      }
    }
    for (const auto& [name, weights] : graph.initializers) (*this)(weights);
  }

  Digest digest;
};

}  // namespace

bool is_built(const SourceModel& model) { return model.metadata.contains(built_version.key); }

void mark_as_built(SourceModel& model) {
  model.metadata.emplace(built_version.key, built_version.number);
  for (const auto& [input, output, initial] : std::exchange(model.variables, {})) {
    model.graph.inputs.push_back({input, initial.type(), initial.shape()});
    model.graph.outputs.push_back({output, initial.type(), initial.shape()});
    model.metadata[std::string(state_prefix) + input] = output;
  }
}

void restore_built(SourceModel& model) {
  if (!built_version.is_stated_by(model)) return;
  SourceGraph& graph = model.graph;
  int64_t state_size = 0;
  for (const auto& [key, fed_by] : model.metadata) {
    if (!key.starts_with(state_prefix)) continue;
    const auto others = [&](std::vector<TensorInfo>& ports) {
      return std::span(ports).first(ports.size() - model.variables.size());
    };
    const std::span inputs = others(graph.inputs), outputs = others(graph.outputs);
    const auto input =
        std::ranges::find(inputs, key.substr(state_prefix.size()), &TensorInfo::name);
    // An exported step has the metadata, but state of its own.
    if (input == inputs.end()) continue;
    const auto output = std::ranges::find(outputs, fed_by, &TensorInfo::name);
    if (output == outputs.end()) fail("metadata \"{}\": there is no output \"{}\"", key, fed_by);
    state_size += located([&] { return fmt::format("state \"{}\"", input->name); },
                          [&] { return element_count(input->shape); });
    if (state_size > limits::table_size)
      fail("the layers' state has more than the limit of {} elements", limits::table_size);
    model.variables.push_back({input->name, fed_by, Tensor(input->type, input->shape)});
    std::rotate(&*input, &*input + 1, graph.inputs.data() + graph.inputs.size());
    std::rotate(&*output, &*output + 1, graph.outputs.data() + graph.outputs.size());
  }
  Digester digester;
  digester(graph);
  model.digest = digester.digest;
}

}  // namespace runnel
