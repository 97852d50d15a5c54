#include "cli/timing.h"

#include "cli/table.h"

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

}  // namespace runnel::cli
