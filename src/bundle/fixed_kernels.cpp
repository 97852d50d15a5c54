#include "bundle/fixed_kernels.h"

#include <algorithm>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "bundle/embedded.h"
#include "bundle/literals.h"
#include "kernels/params/firmware.h"
#include "plan/user_call.h"

namespace runnel::bundle {
namespace {

/// A row of the table of kernels, as text.
struct KernelText {
  std::string function, params, header;
  std::vector<std::string> field_names;
  Literals defaults;
  Literals (*values_of)(const void* params);
};

template <class Params>
KernelText text_of(const char* function, const char* params, const char* header) {
  std::string list = Params{}.fields([](const char* names, const auto&...) { return names; });
  std::ranges::replace(list, ',', ' ');
  std::istringstream words(list);
  return {function,
          params,
          header,
          {std::istream_iterator<std::string>(words), {}},
          field_literals(Params{}),
          [](const void* fields) { return field_literals(*static_cast<const Params*>(fields)); }};
}

const KernelText& text_of(Kernel kernel) {
#define RUNNEL_TEXT(function, Params, header) \
  text_of<kernels::Params>(#function, #Params, #header ".h"),
  static const std::array table = {RUNNEL_KERNELS(RUNNEL_TEXT)};
#undef RUNNEL_TEXT
  return table[std::to_underlying(kernel)];
}

/// Each type states only the fields in which it differs from its kernel's defaults.
class ParamsTypes {
 public:
  const std::string& source() const { return source_; }

  const std::string& name_of(const KernelText& kernel, const Literals& values) {
    auto& names = names_[&kernel];
    const std::string base = "Default" + kernel.params;
    if (names.empty()) define(base, kernel, kernel.defaults, Literals(values.size()));
    const auto [entry, is_new] =
        names.try_emplace(values, fmt::format("{}_{}", kernel.params, names.size()));
    if (is_new) define(entry->second + " : " + base, kernel, values, kernel.defaults);
    return entry->second;
  }

 private:
  void define(const std::string& head, const KernelText& kernel, const Literals& values,
              const Literals& inherited) {
    source_ += fmt::format("\nstruct {} {{\n", head);
    for (size_t i = 0; i < values.size(); ++i) {
      if (values[i] == inherited[i]) continue;
      source_ += fmt::format("  RUNNEL_FIXED({}, {}) = {};\n", kernel.params, kernel.field_names[i],
                             values[i]);
    }
    source_ += "};\n";
  }

  std::string source_;
  std::map<const KernelText*, std::map<Literals, std::string>> names_;
};

std::string cpu_check(const Platform& platform) {
  if (platform.requirement.empty()) return "";
  const std::string remedy = platform.flags.empty()
                                 ? "a compiler for that CPU"
                                 : fmt::to_string(fmt::join(platform.flags, " "));
  return fmt::format("#if !({})\n#error \"This bundle is for {}: build it with {}\"\n#endif\n\n",
                     platform.requirement, platform.name, remedy);
}

}  // namespace

FixedKernels fix_kernels(const Plan& plan, const Platform& platform, Goal goal) {
  FixedKernels fixed;
  ParamsTypes types;
  std::set<std::string> headers;
  for (const Step& step : plan.steps) {
    std::string& call = fixed.calls.emplace_back();
    if (step.kind != Step::Kind::call || user_call_of(step) != nullptr) continue;
    const KernelText& kernel = text_of(step.kernel);
    headers.insert(kernel.header);
    call = fmt::format("{}<Isa>({}{{}}, operands)", kernel.function,
                       types.name_of(kernel, kernel.values_of(step.params.get())));
  }
  fixed.types = fmt::format("using Isa = {};\n{}", platform.isa, types.source());

  fixed.preamble = cpu_check(platform);
  if (goal == Goal::size) fixed.preamble += "#define RUNNEL_SMALL_CODE\n";
  const auto include = [&](const std::string& header) {
    fixed.preamble += fmt::format("#include \"{}/{}\"\n", kernel_folder, header);
    add_kernel_header(fixed.headers, header);
  };
  include("bundle.h");
  include(platform.isa_header);
  std::ranges::for_each(headers, include);
  return fixed;
}

}  // namespace runnel::bundle
