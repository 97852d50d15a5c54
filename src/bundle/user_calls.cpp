#include "bundle/user_calls.h"

#include <fmt/format.h>

#include <map>

#include "bundle/c_text.h"
#include "graph/fail.h"

namespace runnel::bundle {
namespace {

constexpr std::string_view call_types = R"(
#ifndef RUNNEL_BUNDLE_CALL
#define RUNNEL_BUNDLE_CALL
/* Dense row-major elements. Only an output's may be written. */
typedef struct {
  const char *name; /* An attribute's, or else "" */
  const char *type; /* NumPy's name for it, or "text", which ends in a zero */
  int rank;
  const int32_t *shape;
  size_t count;
  void *data;
} runnel_bundle_array;
typedef struct {
  const runnel_bundle_array *inputs, *outputs, *attributes;
  int input_count, output_count, attribute_count;
} runnel_bundle_call;
#endif

/* Yours to define. Anything but 0 stops the step and is returned from it. */
)";

std::string symbol_of(const std::string& bundle, const UserCall& call) {
  return fmt::format("{}_call_{}", bundle, identifier_characters(call.name));
}

}  // namespace

std::string function_declarations(const std::string& bundle, const Plan& plan) {
  std::map<std::string, std::string> names;
  std::string text;
  for (const Step& step : plan.steps) {
    const UserCall* call = user_call_of(step);
    if (call == nullptr) continue;
    const auto [known, is_new] = names.emplace(symbol_of(bundle, *call), call->name);
    if (known->second != call->name)
      fail("functions \"{}\" and \"{}\" would both be {} in C", known->second, call->name,
           known->first);
    if (is_new)
      text += fmt::format("int {}(const runnel_bundle_call *call) __attribute__((nothrow));\n",
                          known->first);
  }
  return text.empty() ? text : std::string(call_types) + text;
}

std::string call_statements(const std::string& bundle, const UserCall& call) {
  std::string constants, arrays;
  Shape sizes;
  const auto add = [&](std::string_view name, const char* type, const Shape& shape,
                       const std::string& data) {
    arrays += fmt::format("      {{{}, \"{}\", {}, sizes + {}, {}, {}}},\n", string_literal(name),
                          type, shape.size(), sizes.size(), element_count(shape), data);
    sizes.append_range(shape);
  };
  size_t count = 0;
  for (const auto* side : {&call.inputs, &call.outputs}) {
    for (const auto& [type, shape] : *side)
      add("", name_of(type), shape, fmt::format("operands[{}]", count++));
  }
  for (const auto& [name, value, is_text] : call.attributes) {
    const std::string_view bytes(reinterpret_cast<const char*>(value.bytes().data()),
                                 value.bytes().size());
    constants += fmt::format("  alignas(8) static const uint8_t attribute_{}[] = {{\n{}0}};\n",
                             count, byte_literals(bytes));
    add(name, is_text ? "text" : name_of(value.type()), value.shape(),
        fmt::format("const_cast<uint8_t*>(attribute_{})", count++));
  }
  sizes.push_back(0);
  return fmt::format(
      "{0}  static const int32_t sizes[] = {{{1}}};\n"
      "  const ::runnel_bundle_array arrays[] = {{\n{2}  }};\n"
      "  const ::runnel_bundle_call call = {{arrays, arrays + {3}, arrays + {3} + {4}, {3}, {4}, "
      "{5}}};\n"
      "  return static_cast<Outcome>(::{6}(&call));\n",
      constants, fmt::join(sizes, ", "), arrays, call.inputs.size(), call.outputs.size(),
      call.attributes.size(), symbol_of(bundle, call));
}

}  // namespace runnel::bundle
