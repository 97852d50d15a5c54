#include "compiler/configured_model.h"
#include "formats/export/export.h"
#include "formats/onnx_writer.h"
#include "graph/fail.h"
#include "runnel/model.h"
#include "streaming/state_names.h"

namespace runnel {

std::vector<std::byte> Model::step_onnx() const {
  const ConfiguredModel& model = configured();
  if (model.options().stream_axis.empty()) {
    fail("without stream_axis (--stream-axis), a step is the model's own file");
  }
  SourceModel step{.metadata = metadata()};
  for (const auto& [name, output] : timing()) {
    if (!output.axis) continue;
    step.metadata[fmt::format("{}timing.{}", streaming::state_prefix, name)] =
        fmt::format("axis={} delay={} owed={}", *output.axis, output.delay, output.owed);
  }
  step.graph = export_graph(*model.streamed_step(false).graph);
  return write_onnx(step);
}

}  // namespace runnel
