#include <fmt/format.h>

#include "cli/commands/commands.h"
#include "cli/footprint.h"
#include "cli/table.h"

namespace runnel::cli {
namespace {

void report_json(const Bundle& bundle, const std::filesystem::path& folder) {
  Json report = {{"name", bundle.name},
                 {"target", bundle.target},
                 {"flags", bundle.flags},
                 {"folder", folder.string()},
                 {"files", bundle.files}};
  report.update(footprint_json(bundle.footprint));
  if (!bundle.why_no_code_bytes.empty()) report["why_no_code_bytes"] = bundle.why_no_code_bytes;
  print_json(report);
}

void report_text(const Bundle& bundle, const std::filesystem::path& folder) {
  fmt::print("wrote {} for {} to {}\n", bundle.name, bundle.target, printable(folder.string()));
  if (!bundle.flags.empty()) fmt::print("flags  {}\n", fmt::join(bundle.flags, " "));
  print_footprint(bundle.footprint);
  if (!bundle.why_no_code_bytes.empty()) {
    fmt::print("The code was not measured: {}\n",
               printable(bundle.why_no_code_bytes, Newlines::keep));
  }
}

}  // namespace

void compile(const CompileArguments& arguments) {
  BundleOptions options = arguments.bundle;
  options.name = arguments.name.value_or(bundle_name_of(arguments.model));
  const Model model = Model::load(arguments.model, to_options(arguments));
  const Bundle bundle = runnel::compile(model, arguments.folder, options);
  arguments.json ? report_json(bundle, arguments.folder) : report_text(bundle, arguments.folder);
}

}  // namespace runnel::cli
