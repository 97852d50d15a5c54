#include "compiler/configured_model.h"
#include "compiler/watching.h"
#include "formats/built_metadata.h"
#include "formats/export/export.h"
#include "formats/folders.h"
#include "formats/onnx_writer.h"
#include "graph/fail.h"
#include "runnel/model.h"
#include "streaming/state_names.h"

namespace runnel {

std::vector<std::byte> Model::onnx() const {
  const SourceModel& source = configured().source();
  if (!source.variables.empty() && !is_built(source))
    unsupported("an ONNX file has no place for variable \"{}\"", source.variables[0].input);
  return write_onnx(source);
}

void Model::save(const std::filesystem::path& path) const {
  if (!path.has_filename()) fail("cannot write {}: it names no file", path.string());
  const std::vector<std::byte> bytes = onnx();
  replace_files(path.has_parent_path() ? path.parent_path() : ".",
                {{path.filename(), {reinterpret_cast<const char*>(bytes.data()), bytes.size()}}});
}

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
  const std::unique_ptr<Graph> graph = model.streamed_step(false).graph;
  drop_watched_outputs(*graph);
  step.graph = export_graph(*graph);
  return write_onnx(step);
}

}  // namespace runnel
