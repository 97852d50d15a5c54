#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bundle/c_text.h"
#include "bundle/embedded.h"
#include "bundle/source.h"
#include "bundle/user_calls.h"

namespace runnel::bundle {
namespace {

constexpr std::string_view source_template =
    R"(// The steps of {name}, written by Runnel {version} for {target}.
// Build with: c++ -std=c++17 -O2 {flags}-c {name}.cpp

{preamble}#include "{kernel_folder}/checksum.h"

#include "{name}.h"

namespace runnel::kernels {{
namespace {{
namespace {name}_bundle {{

{types}{layers}
[[maybe_unused]] RUNNEL_INLINE int finish(Outcome outcome, [[maybe_unused]] int layer,
                                          [[maybe_unused]] const char* name) {{
#ifdef {upper}_LAYER_HOOK
  if (outcome == Outcome::ok) return ::{name}_after_layer(layer, name);
#endif
  return static_cast<int>(outcome);
}}

RUNNEL_INLINE int run([[maybe_unused]] const Regions& at) {{
{steps}  return 0;
}}

}}  // namespace {name}_bundle
}}  // namespace
}}  // namespace runnel::kernels

int {name}(uint8_t* constants, uint8_t* io, uint8_t* scratch) {{
  const uintptr_t mode = runnel::kernels::flush_denormals();
  const int status = runnel::kernels::{name}_bundle::run({{constants, io, scratch}});
  runnel::kernels::set_float_mode(mode);
  return status;
}}

void {name}_reset([[maybe_unused]] uint8_t* io) {{
{reset}}}

int {name}_weights_match(const uint8_t* constants, size_t size) {{
  return size == {upper}_CONSTANT_MEM_SIZE && runnel::kernels::checksum(constants, size) == {checksum:#x}U;
}}
)";

std::string address_of(const Plan& plan, const Operand& operand) {
  if (operand.buffer < 0) return "at.scratch";
  const Buffer& buffer = plan.buffers[operand.buffer];
  const char* region = buffer.region == Region::constants ? "constants"
                       : buffer.region == Region::io      ? "io"
                                                          : "scratch";
  return fmt::format("at.{} + {}", region, static_cast<int64_t>(buffer.offset) + operand.offset);
}

std::string layer_name(const Step& step) {
  return string_literal(step.origin ? step.origin->name : "");
}

/// A function for each layer keeps the stack as deep as one kernel, and the compiler's time linear.
std::string layer_functions(const Recipe& recipe, const FixedKernels& kernels) {
  const Plan& plan = recipe.plan;
  std::string text;
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    if (step.kind != Step::Kind::call) continue;
    std::vector<std::string> addresses;
    for (const Operand& operand : step.operands) addresses.push_back(address_of(plan, operand));
    const UserCall* call = user_call_of(step);
    text += fmt::format(
        "\n// {} ({}): {} {}\n"
        "RUNNEL_OUT_OF_LINE Outcome layer_{}(const Regions& at) {{\n"
        "  void* const operands[] = {{{}}};\n"
        "{}"
        "}}\n",
        layer_name(step), identifier_characters(step.origin ? step.origin->op : ""),
        name_of(step.result.type), to_string(step.result.shape), i, fmt::join(addresses, ", "),
        call != nullptr ? call_statements(recipe.name, *call)
                        : fmt::format("  return {};\n", kernels.calls[i]));
  }
  return text;
}

std::string statement_of(const Plan& plan, size_t index) {
  const Step& step = plan.steps[index];
  if (step.kind == Step::Kind::call) {
    return fmt::format("if (const int status = finish(layer_{0}(at), {0}, {1})) return status;",
                       index, layer_name(step));
  }
  const std::string jump = fmt::format("goto step_{};", step.destination);
  if (step.kind == Step::Kind::jump) return jump;
  return fmt::format("if (*({}) == 0) {}", address_of(plan, step.operands[0]), jump);
}

std::string statements(const Plan& plan) {
  std::set<size_t> destinations;
  for (const Step& step : plan.steps) {
    if (step.kind != Step::Kind::call) destinations.insert(step.destination);
  }
  std::string text;
  for (size_t i = 0; i <= plan.steps.size(); ++i) {
    if (destinations.contains(i)) text += fmt::format("step_{}:\n", i);
    if (i < plan.steps.size()) text += fmt::format("  {}\n", statement_of(plan, i));
  }
  return text;
}

std::string reset_statement(const Port& port, const Buffer& buffer) {
  const std::span<const std::byte> bytes =
      port.initial ? port.initial->bytes() : std::span<const std::byte>();
  if (std::ranges::adjacent_find(bytes, std::not_equal_to()) == bytes.end()) {
    return fmt::format("__builtin_memset(io + {}, {}, {});", buffer.offset,
                       bytes.empty() ? 0 : static_cast<int>(bytes[0]), buffer.bytes);
  }
  return fmt::format(
      "alignas(4) static const uint8_t initial_{0}[] = {{\n{1}  }};\n"
      "  __builtin_memcpy(io + {0}, initial_{0}, sizeof initial_{0});",
      buffer.offset, byte_literals({reinterpret_cast<const char*>(bytes.data()), bytes.size()}));
}

std::string reset_statements(const Plan& plan) {
  std::string text;
  for (const Port& port : plan.state) {
    const Buffer& buffer = plan.buffers[port.buffer];
    if (buffer.bytes == 0) continue;
    text +=
        fmt::format("  {}  // {}\n", reset_statement(port, buffer), string_literal(port.info.name));
  }
  return text;
}

}  // namespace

std::string steps_source(const Recipe& recipe, const FixedKernels& kernels, uint32_t checksum) {
  using fmt::arg;
  std::string flags;
  for (const std::string& flag : recipe.platform.flags) flags += flag + ' ';
  return fmt::format(source_template, arg("name", recipe.name),
                     arg("upper", upper_case(recipe.name)), arg("version", version()),
                     arg("target", recipe.platform.name), arg("flags", flags),
                     arg("preamble", kernels.preamble), arg("kernel_folder", kernel_folder),
                     arg("types", kernels.types), arg("layers", layer_functions(recipe, kernels)),
                     arg("steps", statements(recipe.plan)),
                     arg("reset", reset_statements(recipe.plan)), arg("checksum", checksum));
}

}  // namespace runnel::bundle
