#include "cli/commands/commands.h"
#include "cli/files.h"
#include "cli/formats/json.h"
#include "cli/table.h"
#include "cli/timing.h"

namespace runnel::cli {

void export_step(const ExportArguments& arguments) {
  const Model model = Model::load(arguments.model, to_options(arguments));
  save_file(arguments.output, model.step_onnx());
  if (arguments.json) {
    print_json({{"file", arguments.output.string()}, {"timing", timing_json(model.timing())}});
    return;
  }
  print_timing(model.timing());
  fmt::print("wrote one step to {}; feed each output NAME.next back to the input NAME\n",
             printable(arguments.output.string()));
}

}  // namespace runnel::cli
