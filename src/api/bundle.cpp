#include "runnel/bundle.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "api/stream_arrays.h"
#include "bundle/budget.h"
#include "bundle/build.h"
#include "bundle/c_text.h"
#include "bundle/emulator.h"
#include "compiler/configured_model.h"
#include "graph/fail.h"
#include "graph/status.h"

namespace runnel {
namespace {

bundle::Goal goal_of(const BuildOptions& options) {
  if (options.optimize != "speed" && options.optimize != "size")
    fail("optimize must be speed or size, not \"{}\"", options.optimize);
  return options.optimize == "size" ? bundle::Goal::size : bundle::Goal::speed;
}

std::shared_ptr<const Plan> step_plan(const Model& model, const bundle::Platform& platform) {
  const ConfiguredModel& configured = model.configured();
  return configured.plan(*configured.step_graph(), configured.options().state, *platform.target);
}

Tensors step(Stream& stream, const Tensors& frame) {
  size_t index = 0;
  for (const Tensor* input : in_order(stream.inputs(), frame))
    stream.set_input(index++, input->view());
  if (const Status status = stream.step(); status != Status::ok) fail_step(status);
  return outputs_of(stream);
}

double relative_error(const std::string& name, std::span<const Tensors> actual,
                      std::span<const Tensors> expected) {
  constexpr double unbounded = std::numeric_limits<double>::infinity();
  // Keeps an output that is all near zero from demanding exactness.
  double magnitude = 1e-3;
  double error = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const Tensor got = actual[i].at(name).cast(DataType::float64);
    const Tensor wanted = expected[i].at(name).cast(DataType::float64);
    for (size_t at = 0; at < got.size(); ++at) {
      const double a = got.values<double>()[at];
      const double b = wanted.values<double>()[at];
      if (std::isfinite(b)) magnitude = std::max(magnitude, std::abs(b));
      if (a == b || (std::isnan(a) && std::isnan(b))) continue;
      error = std::max(error, std::isnan(a - b) ? unbounded : std::abs(a - b));
    }
  }
  return error / magnitude;
}

}  // namespace

std::vector<std::string> bundle_targets() {
  std::vector<std::string> names = {"native"};
  for (const bundle::Platform& platform : bundle::platforms()) names.push_back(platform.name);
  return names;
}

std::vector<std::string> emulated_targets() {
  std::vector<std::string> names;
  for (const bundle::Platform& platform : bundle::platforms()) {
    if (platform.board) names.push_back(platform.name);
  }
  return names;
}

std::string bundle_name_of(const std::filesystem::path& model) {
  return bundle::without_leading_digit(bundle::identifier_characters(model.stem().string()));
}

Bundle compile(const Model& model, const std::filesystem::path& folder,
               const BundleOptions& options) {
  bundle::check_bundle_name(options.name);
  const bundle::Platform platform = bundle::platform_named(options.build.target);
  const bundle::Tool compiler = bundle::compiler_for(platform, options.build.compiler);
  const std::shared_ptr<const Plan> plan = step_plan(model, platform);
  Bundle made{options.name, platform.name, platform.flags, {}, bundle::footprint_of(*plan)};
  bundle::check_ram(*plan, made.footprint, options.max_ram);
  bundle::check_flash(*plan, made.footprint, options.max_flash);

  const Files files =
      bundle::bundle_files({*plan, platform, options.name, goal_of(options.build), options.glow,
                            model.configured().options().state, model.timing()});
  if (platform.board || options.max_flash) {
    try {
      made.footprint.code_bytes =
          bundle::Build(platform, compiler, options.name, files).code_bytes();
    } catch (const Error& error) {
      if (options.max_flash) fail("the limit on flash needs the code's size: {}", error.what());
      // The firmware may well be built with another toolchain, on another machine.
      made.why_no_code_bytes = error.what();
    }
    bundle::check_flash(*plan, made.footprint, options.max_flash);
  }
  replace_files(folder, files);
  for (const auto& [name, contents] : files) made.files.push_back(name);
  return made;
}

Emulation emulate(const Model& model, std::span<const Tensors> frames,
                  const BuildOptions& options) {
  const bundle::Platform platform = bundle::platform_named(options.target);
  if (!platform.board) {
    fail("there is no board for {}; the targets with one are: {}", options.target,
         fmt::join(emulated_targets(), ", "));
  }
  if (frames.empty()) fail("emulate needs at least one frame");
  Stream stream = model.stream();
  std::vector<Tensors> expected;
  for (const Tensors& frame : frames) {
    expected.push_back(located([&] { return fmt::format("frame {}", expected.size()); },
                               [&] { return step(stream, frame); }));
  }

  const std::shared_ptr<const Plan> plan = step_plan(model, platform);
  Emulation emulation =
      bundle::run_on_board({*plan, platform, bundle::emulated_name, goal_of(options)},
                           bundle::compiler_for(platform, options.compiler), frames);
  for (const TensorInfo& output : stream.outputs())
    emulation.errors[output.name] = relative_error(output.name, emulation.outputs, expected);
  return emulation;
}

}  // namespace runnel
