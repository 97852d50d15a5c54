#include "bundle/jit.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include "bundle/build.h"
#include "bundle/fixed_kernels.h"
#include "bundle/library_cache.h"
#include "graph/fail.h"

namespace runnel::bundle {
namespace {

constexpr std::string_view library_template = R"(#define RUNNEL_JIT
{preamble}
namespace runnel::kernels {{
namespace {{
{types}
}}
extern "C" Outcome (*const runnel_steps[])(const void*, Operands) = {{
{entries}  nullptr}};
}}
)";

std::string library_source(const FixedKernels& fixed) {
  std::string entries;
  for (const std::string& call : fixed.calls) {
    entries += call.empty()
                   ? "  nullptr,\n"
                   : fmt::format("  [](const void*, Operands operands) {{ return {}; }},\n", call);
  }
  return fmt::format(library_template, fmt::arg("preamble", fixed.preamble),
                     fmt::arg("types", fixed.types), fmt::arg("entries", entries));
}

Library build_or_find(const Files& files, const Arguments& cpu_flags) {
  const LibraryCache cache;
  const TemporaryFolder workspace = cache.workspace();
  const Tool compiler = system_compiler();
  const Arguments job = {"-std=c++17", "-O2", "-fPIC", "-shared", "steps.cpp", "-o", "steps.so"};

  // The flags name the instruction set, which is all that the code assumes of the CPU.
  Digest key = digest_of(fmt::format("{} {} {}\n{}", fmt::join(compiler.command, " "),
                                     fmt::join(cpu_flags, " "), fmt::join(job, " "),
                                     run(compiler, {{"--version"}}, workspace)));
  for (const auto& [name, text] : files) key = combine(key, digest_of(text));
  if (Library library = cache.find(key)) return library;

  workspace.write(files);
  run(compiler, {cpu_flags, job}, workspace);
  return cache.add(key, workspace, job.back());
}

}  // namespace

std::shared_ptr<const Plan> compile_kernels(const Plan& plan) {
  const Platform platform = host_platform(*plan.target);
  const FixedKernels fixed = fix_kernels(plan, platform, Goal::speed);
  Files files = fixed.headers;
  files["steps.cpp"] = library_source(fixed);

  auto compiled = std::make_shared<Plan>(plan);
  const Library library =
      located([] { return "jit"; }, [&] { return build_or_find(files, platform.flags); });
  const auto* functions = static_cast<const KernelFunction*>(dlsym(library.get(), "runnel_steps"));
  if (functions == nullptr) fail("jit: the compiler's library lacks the model's steps");
  for (Step& step : compiled->steps) {
    // A step that calls the user's code has no kernel, and keeps what it has.
    if (const KernelFunction function = *functions++) step.compiled = function;
  }
  compiled->compiled_code = library;
  return compiled;
}

}  // namespace runnel::bundle
