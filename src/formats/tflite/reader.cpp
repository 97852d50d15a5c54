#include "formats/tflite/reader.h"

#include <algorithm>

#include "formats/tflite/call.h"
#include "graph/fail.h"

namespace runnel {
namespace tflite {
namespace {

class ModelReader {
 public:
  explicit ModelReader(FlatBuffer& buffer)
      : file_(parse_file(buffer)), translation_{file_, Ledger(buffer)} {}

  SourceModel read() {
    const Subgraph& main = file_.subgraphs[0];
    if (main.outputs.empty()) fail("the model has no outputs");
    if (!file_.description.empty()) model_.metadata["description"] = file_.description;
    Scope scope(translation_, builder_);
    Names inputs;
    for (const int64_t tensor : main.inputs) {
      inputs.push_back(scope.name_for(tensor));
      builder_.graph.inputs.push_back(port("input", inputs.back(), main.tensors[tensor]));
    }
    const Names outputs = scope.run(inputs);
    for (size_t index = 0; index < outputs.size(); ++index) {
      builder_.graph.outputs.push_back(
          port("output", outputs[index], main.tensors[main.outputs[index]]));
    }
    for (const auto& [key, variable] : translation_.variables) declare(variable);

    std::vector<std::string>& unreadable = translation_.unreadable;
    std::ranges::sort(unreadable);
    unreadable.erase(std::unique(unreadable.begin(), unreadable.end()), unreadable.end());
    model_.graph = std::move(builder_.graph);
    model_.graph.unreadable = std::move(unreadable);
    return std::move(model_);
  }

 private:
  /// A length that the file leaves open takes the value that it had at conversion, as in LiteRT.
  TensorInfo port(const char* kind, const Name& name, const FileTensor& tensor) {
    try {
      if (const Quantisation* stated = quantisation_of(tensor);
          stated && stated->scales.size() == 1) {
        model_.metadata[name + ".scale"] = fmt::format("{}", stated->scales[0]);
        model_.metadata[name + ".zero_point"] = std::to_string(stated->zero_points[0]);
      }
      return {name, tensor.type(), tensor.checked_shape()};
    } catch (const UnsupportedError& error) {
      translation_.unreadable.push_back(fmt::format("{} ({} \"{}\")", error.what(), kind, name));
      return {name};
    }
  }

  void declare(const Variable& variable) {
    if (variable.first.empty() || !variable.initial) return;
    const Tensor& initial = *variable.initial;
    SourceGraph& graph = builder_.graph;
    if (variable.current == variable.first) {
      graph.initializers.emplace(variable.first, Weights(initial));
      return;
    }
    const Name next = translation_.ledger.claim(variable.first + "/next");
    builder_.name_results(graph.nodes.size(), {variable.current}, {next});
    graph.inputs.push_back({variable.first, initial.type(), initial.shape()});
    graph.outputs.push_back({next, initial.type(), initial.shape()});
    model_.variables.push_back({variable.first, next, initial});
  }

  File file_;
  Translation translation_;
  GraphBuilder builder_{translation_.ledger};
  SourceModel model_;
};

}  // namespace
}  // namespace tflite

bool is_tflite(std::span<const std::byte> bytes) {
  constexpr size_t identifier_end = 8;
  return bytes.size() >= identifier_end && flatbuffers::BufferHasIdentifier(bytes.data(), "TFL3");
}

SourceModel read_tflite(std::span<const std::byte> bytes) {
  tflite::FlatBuffer buffer(bytes);
  SourceModel model = tflite::ModelReader(buffer).read();
  model.digest = digest_of(bytes);
  return model;
}

}  // namespace runnel
