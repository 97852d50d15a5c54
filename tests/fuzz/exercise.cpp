#include "exercise.h"

#include <algorithm>
#include <random>

#include "compiler/configured_model.h"
#include "engine/dispatch.h"
#include "engine/execution.h"
#include "formats/export/export.h"

namespace runnel::fuzzing {
namespace {

using Random = std::minstd_rand;

/// A few milliseconds. A longer run is valid, and would find nothing more.
constexpr int64_t most_operations = 1 << 21;

/// Small numbers of either sign, so that some indices and lengths are in range and some are not.
Tensor small_numbers(DataType type, const Shape& shape, Random& random) {
  Tensor numbers(DataType::int8, shape);
  const auto spread = static_cast<int>(1 + random() % 6);
  const int least = random() % 4 == 0 ? -spread / 2 : static_cast<int>(random() % 2);
  const size_t drawn = std::min<size_t>(numbers.size(), 256);
  for (int8_t& number : numbers.values<int8_t>().first(drawn)) {
    number = static_cast<int8_t>(least + static_cast<int>(random() % spread));
  }
  return numbers.cast(type);
}

void run(const ConfiguredModel& model, Graph& graph, Random& random) {
  const std::vector<const Target*>& targets = runnable_targets();
  Execution execution(
      model.plan(graph, model.options().state, *targets[random() % targets.size()]));
  execution.reset_state();
  int64_t allowance = most_operations;
  for (int step = 0; step < 2; ++step) {
    for (const Port& port : execution.plan().inputs) {
      const Tensor input = small_numbers(port.info.type, port.info.shape, random);
      std::ranges::copy(input.bytes(), execution.bytes(port).begin());
    }
    if (execution.run_within(allowance) != Status::ok || allowance < 0) return;
  }
}

void run_whole(const SourceModel& source, Options& options, Random& random) {
  for (;;) {
    const ConfiguredModel model(source, options);
    try {
      return run(model, *model.graph(model.fixed_bindings()), random);
    } catch (const ValuesNeeded& needed) {
      for (const size_t index : needed.inputs) {
        const TensorInfo& input = model.inputs()[index];
        options.constants[input.name] = small_numbers(input.type, input.shape, random);
      }
    }
  }
}

void run_streamed(const SourceModel& source, Options options, Random& random) {
  if (source.graph.inputs.empty()) return;
  const TensorInfo& input = source.graph.inputs[0];
  if (input.shape.empty()) return;
  auto time = std::ranges::find(input.shape, -1);
  if (time == input.shape.end()) time = input.shape.begin() + random() % input.shape.size();
  options.stream_axis[input.name] = static_cast<int>(time - input.shape.begin());
  options.chunk = std::array{1, 1, 2, 4, 12}[random() % 5];
  const ConfiguredModel model(source, options);
  const std::unique_ptr<Graph> step = model.step_graph();
  if (random() % 4 == 0) export_graph(*model.streamed_step(false).graph);
  run(model, *step, random);
}

}  // namespace

void exercise(const SourceModel& source) {
  Random random(source.digest.low);
  Options options{.optimise = random() % 8 != 0};
  if (random() % 8 == 0) options.weights = random() % 2 == 0 ? DataType::int8 : DataType::float16;
  const auto length = static_cast<int64_t>(1 + random() % 20);
  for (const TensorInfo& input : source.graph.inputs) {
    if (is_fixed(input)) continue;
    std::ranges::replace(options.shapes[input.name] = input.shape, -1, length);
  }
  if (succeeds([&] { run_whole(source, options, random); }) && random() % 2 == 0) {
    succeeds([&] { run_streamed(source, options, random); });
  }
}

}  // namespace runnel::fuzzing
