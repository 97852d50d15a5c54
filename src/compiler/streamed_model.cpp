// The part of ConfiguredModel that applies `stream_axis` and `chunk`.
#include <algorithm>

#include "compiler/configured_model.h"
#include "graph/fail.h"
#include "streaming/state_names.h"

namespace runnel {
namespace {

/// Far more than any latency calls for.
constexpr int64_t max_chunk = 1 << 24;

}  // namespace

void ConfiguredModel::check_stream_options() {
  if (options_.chunk < 1 || options_.chunk > max_chunk) {
    fail("the chunk is {}, but must be from 1 to {} frames", options_.chunk, max_chunk);
  }
  if (options_.stream_axis.empty()) {
    if (options_.chunk != 1)
      fail("a chunk needs stream_axis (--stream-axis), to say which axis is time");
    return;
  }
  for (auto& [name, axis] : options_.stream_axis) {
    const TensorInfo& input = inputs_[find_named(inputs_, name, "input")];
    const auto rank = static_cast<int>(input.shape.size());
    if (options_.state.contains(name)) fail("input \"{}\" cannot be both state and streamed", name);
    if (!input.has_rank)
      fail("input \"{}\" has no stated shape; set it with shapes (--shape)", name);
    if (axis < -rank || axis >= rank) {
      fail("input \"{}\" has shape {}, so it has no axis {} to stream", name,
           to_string(input.shape), axis);
    }
    if (axis < 0) axis += rank;
  }
  for (const auto* tensors : {&source_.graph.inputs, &source_.graph.outputs}) {
    for (const TensorInfo& tensor : *tensors) {
      if (tensor.name.starts_with(streaming::state_prefix)) {
        fail("\"{}\" is named as a stream's own state is; is this model streamed already?",
             tensor.name);
      }
    }
  }
}

TensorInfo ConfiguredModel::without_time(TensorInfo input) const {
  const auto streamed = options_.stream_axis.find(input.name);
  if (streamed != options_.stream_axis.end()) input.shape[streamed->second] = 1;
  return input;
}

bool ConfiguredModel::has_step_shapes() const {
  return std::ranges::all_of(
      inputs_, [&](const TensorInfo& input) { return is_fixed(without_time(input)); });
}

std::unique_ptr<Graph> ConfiguredModel::offline_graph(const streaming::Lengths& lengths) const {
  std::vector<InputBinding> bindings;
  for (const TensorInfo& input : inputs_) {
    InputBinding& binding = bindings.emplace_back(InputBinding{input.shape});
    if (const auto length = lengths.find(input.name); length != lengths.end()) {
      binding.shape[options_.stream_axis.at(input.name)] = length->second;
      element_count(binding.shape);
    }
    // The stream carries such state itself, from the zeros that it would start with.
    if (options_.state.contains(input.name)) binding.value = Tensor(input.type, input.shape);
  }
  std::unique_ptr<Graph> offline = graph(bindings, Variables::initial);
  for (const auto& pair : options_.state) {
    std::erase_if(offline->outputs,
                  [&](const NamedValue& output) { return output.name == pair.second; });
  }
  return offline;
}

streaming::StepGraph ConfiguredModel::streamed_step(bool has_rings) const {
  streaming::OfflineModel offline{
      [&](const streaming::Lengths& lengths) { return offline_graph(lengths); },
      options_.stream_axis};
  for (const auto& [name, axis] : options_.stream_axis) {
    const int64_t length = inputs_[find_named(inputs_, name, "input")].shape[axis];
    if (length < 0) continue;
    offline.lengths[name] = length;
    const TensorInfo& declared =
        source_.graph.inputs[find_named(source_.graph.inputs, name, "input")];
    offline.has_fixed_length |= declared.has_rank && declared.shape[axis] >= 0;
  }
  return streaming::make_step(offline, options_.chunk, has_rings);
}

std::map<std::string, std::string> ConfiguredModel::step_state(
    const Graph& graph, const std::map<std::string, std::string>& state) const {
  if (options_.stream_axis.empty()) return state;
  std::map<std::string, std::string> pairs;
  for (const NamedValue& input : graph.inputs) {
    if (input.name.starts_with(streaming::state_prefix)) {
      pairs[input.name] = input.name + std::string(streaming::next_suffix);
    }
  }
  return pairs;
}

}  // namespace runnel
