#include "quantize/probe.h"

#include <algorithm>

#include "compiler/configured_model.h"
#include "engine/dispatch.h"
#include "graph/fail.h"

namespace runnel::quantiser {
namespace {

std::shared_ptr<const Plan> plan_with_outputs(SourceModel model, Options options,
                                              const Names& watched) {
  // A configured model adds these itself.
  for (const SourceVariable& variable : model.variables) options.state.erase(variable.input);
  Editor editor(model.graph);
  std::vector<TensorInfo> outputs;
  for (const std::string& name : watched) {
    outputs.push_back({editor.add("Cast", {name}, editor.fresh("watched/" + name),
                                  {{"to", static_cast<int64_t>(DataType::float32)}})});
  }
  model.graph.outputs.insert(model.graph.outputs.begin(), outputs.begin(), outputs.end());
  const ConfiguredModel configured(std::move(model), std::move(options));
  return configured.plan(*configured.step_graph(), configured.options().state, host_target());
}

}  // namespace

Probe::Probe(SourceModel model, const Samples& samples, const Names& watched)
    : samples_(samples),
      execution_(plan_with_outputs(std::move(model), samples.options(), watched)) {}

void Probe::step(int64_t sample) {
  if (sample == 0 || samples_.restarts(sample)) execution_.reset_state();
  for (const Port& port : execution_.plan().inputs) {
    const std::span<std::byte> bytes = execution_.bytes(port);
    const TensorView given = samples_.sample(port.info.name, sample);
    check_input(port.info, given);
    std::copy_n(static_cast<const std::byte*>(given.data), bytes.size(), bytes.data());
  }
  if (const Status status = execution_.run(); status != Status::ok) {
    const Origin& origin = *execution_.failed_step().origin;
    fail("sample {}: node \"{}\" ({}): {}", sample, origin.name, origin.op, describe(status));
  }
}

std::span<const float> Probe::operator[](size_t index) const {
  const std::span<const std::byte> bytes = execution_.bytes(execution_.plan().outputs[index]);
  return {reinterpret_cast<const float*>(bytes.data()), bytes.size() / sizeof(float)};
}

}  // namespace runnel::quantiser
