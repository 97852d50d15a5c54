#include "cli/timing.h"

#include "cli/table.h"
#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"

namespace runnel::cli {

Json timing_json(const std::map<std::string, Timing>& timing) {
  Json report = Json::object();
  for (const auto& [name, output] : timing) {
    report[name] = {{"axis", output.axis ? Json(*output.axis) : Json()},
                    {"delay", output.delay},
                    {"frames", output.frames},
                    {"owed", output.owed}};
  }
  return report;
}

void print_timing(const std::map<std::string, Timing>& timing) {
  Table table({"output", ">time axis", ">rate (frames per step)", ">delay", ">owed by flush"});
  for (const auto& [name, output] : timing) {
    table.add({name, output.axis ? std::to_string(*output.axis) : "none",
               std::to_string(output.frames), std::to_string(output.delay),
               std::to_string(output.owed)});
  }
  table.print();
}

Tensors run_to_end(Stream& stream, const Tensors& arrays) {
  Tensors outputs = stream.run(arrays);
  for (const auto& [name, owed] : stream.flush()) {
    const Timing& timing = stream.timing().at(name);
    if (!timing.axis) continue;
    Graph graph;
    const Value all =
        ops::concat({graph.add_constant(outputs[name]), graph.add_constant(owed)}, *timing.axis);
    const int64_t length = all.dim(*timing.axis) - timing.delay;
    if (length < 1) fail("the input is too short to give output \"{}\" a frame", name);
    outputs[name] = ops::evaluate(ops::slice(all, *timing.axis, timing.delay, length));
  }
  return outputs;
}

}  // namespace runnel::cli
