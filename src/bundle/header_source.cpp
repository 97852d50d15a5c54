#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "bundle/c_text.h"
#include "bundle/source.h"
#include "bundle/user_calls.h"
#include "graph/memory.h"

namespace runnel::bundle {
namespace {

constexpr std::string_view header_template =
    R"(/* The interface of {name}, written by Runnel {version} for {target}. */
#ifndef RUNNEL_BUNDLE_{name}_H
#define RUNNEL_BUNDLE_{name}_H

#include <stddef.h>
#include <stdint.h>
{glow}
/* The bytes in each region, and the alignment that all three need. */
#define {upper}_CONSTANT_MEM_SIZE {constant_bytes}
#define {upper}_MUTABLE_MEM_SIZE {io_bytes}
#define {upper}_ACTIVATIONS_MEM_SIZE {scratch_bytes}
#define {upper}_MEM_ALIGN {alignment}

/* Byte offsets in the mutable region, io. */
{offsets}
#define {upper}_TENSOR_COUNT {tensor_count}
#define {upper}_LAYER_COUNT {layer_count}

#ifdef __cplusplus
extern "C" {{
#endif

/* One step. Returns 0, or 1 if an index was out of range. It never writes to constants, and
   scratch is free for other uses between steps. */
int {name}(uint8_t *constants, uint8_t *io, uint8_t *scratch);

/* Sets the initial state. */
void {name}_reset(uint8_t *io);

/* Whether these bytes are the {name}.weights.bin that was written with this code. */
int {name}_weights_match(const uint8_t *constants, size_t size);

/* Yours to define, if {name}.cpp is built with -D{upper}_LAYER_HOOK. Anything but 0 stops the step
   and is returned from it. */
int {name}_after_layer(int layer, const char *name) __attribute__((nothrow));
{functions}
/* Defined by {name}.weights.c. */
extern const uint8_t {name}_weights[{upper}_CONSTANT_MEM_SIZE];

#ifdef __cplusplus
}}
#endif

/* All the memory of one stream. Call {name}_init once; then fill the inputs, call {name}_step and
   read the outputs. */
typedef struct __attribute__((aligned({upper}_MEM_ALIGN))) {{
{fields}  uint8_t scratch[{upper}_ACTIVATIONS_MEM_SIZE] __attribute__((aligned({upper}_MEM_ALIGN)));
}} {name}_stream;

static inline void {name}_init({name}_stream *stream) {{ {name}_reset((uint8_t *)stream); }}

static inline int {name}_step({name}_stream *{name}_memory) {{
  return {name}((uint8_t *)(uintptr_t){name}_weights, (uint8_t *){name}_memory,
    {name}_memory->scratch);
}}

#ifndef RUNNEL_BUNDLE_TENSOR
#define RUNNEL_BUNDLE_TENSOR
typedef enum {{ RUNNEL_BUNDLE_INPUT, RUNNEL_BUNDLE_OUTPUT, RUNNEL_BUNDLE_STATE }} runnel_bundle_role;
typedef struct {{
  const char *name;
  runnel_bundle_role role;
  const char *type; /* NumPy's name for it */
  size_t offset;
  size_t bytes;
  int rank;
  const int32_t *shape;
}} runnel_bundle_tensor;
#endif

/* The inputs, the outputs and the state, then an entry with no name. */
static inline const runnel_bundle_tensor *{name}_tensors(void) {{
  static const int32_t sizes[] = {{{sizes}0}};
  static const runnel_bundle_tensor tensors[] = {{
{table}      {{NULL, RUNNEL_BUNDLE_STATE, NULL, 0, 0, 0, sizes}}}};
  return tensors;
}}

#endif
)";

constexpr std::string_view glow_macros = R"(
#ifndef GLOW_SUCCESS
#define GLOW_SUCCESS 0
#endif
#ifndef GLOW_MEM_ALIGN
#define GLOW_MEM_ALIGN(bytes) __attribute__((aligned(bytes)))
#endif
#ifndef GLOW_GET_ADDR
#define GLOW_GET_ADDR(base, offset) ((uint8_t *)(base) + (offset))
#endif
)";

/// Gives each tensor an identifier of its own, to follow the bundle's name and `_`.
class Identifiers {
 public:
  std::string claim(const std::string& wanted) {
    std::string identifier = wanted;
    while (!taken_.insert(identifier).second)
      identifier = fmt::format("{}__{}", wanted, ++clashes_[wanted]);
    return identifier;
  }
  /// A bundle whose name is in upper case has one prefix for its macros and its functions.
  explicit Identifiers(const std::string& bundle) {
    if (bundle != upper_case(bundle)) return;
    taken_.insert({"reset", "weights_match", "after_layer", "weights", "stream", "init", "step",
                   "tensors", "bundle"});
  }

 private:
  std::set<std::string> taken_ = {"CONSTANT_MEM_SIZE", "MUTABLE_MEM_SIZE", "ACTIVATIONS_MEM_SIZE",
                                  "MEM_ALIGN",         "TENSOR_COUNT",     "LAYER_COUNT",
                                  "LAYER_HOOK"};
  std::map<std::string, int> clashes_;
};

struct Role {
  const char* field_prefix;
  const char* enumerator;
};
constexpr Role input_role = {"in", "RUNNEL_BUNDLE_INPUT"};
constexpr Role output_role = {"out", "RUNNEL_BUNDLE_OUTPUT"};
constexpr Role state_role = {"state", "RUNNEL_BUNDLE_STATE"};

struct Entry {
  const TensorInfo* info;
  const Buffer* buffer;
  const Role* role;
  std::string identifier;
};

std::vector<Entry> entries_of(const Plan& plan, Identifiers& identifiers) {
  std::vector<Entry> entries;
  const auto add = [&](const std::vector<Port>& ports, const Role& role) {
    for (const Port& port : ports) {
      entries.push_back({&port.info, &plan.buffers[port.buffer], &role,
                         identifiers.claim(identifier_characters(port.info.name))});
    }
  };
  add(plan.inputs, input_role);
  add(plan.outputs, output_role);
  add(plan.state, state_role);
  return entries;
}

std::string offset_macros(const Recipe& recipe, const std::vector<Entry>& entries,
                          Identifiers& identifiers) {
  std::string text;
  const auto define = [&](const std::string& identifier, int64_t value) {
    text += fmt::format("#define {}_{} {}\n", upper_case(recipe.name), identifier, value);
  };
  for (const Entry& entry : entries) {
    const auto offset = static_cast<int64_t>(entry.buffer->offset);
    text += fmt::format("/* {}: {} {} */\n", string_literal(entry.info->name),
                        name_of(entry.info->type), to_string(entry.info->shape));
    define(entry.identifier, offset);
    const std::string as_glow = without_leading_digit(entry.identifier);
    if (recipe.glow && as_glow != entry.identifier) define(identifiers.claim(as_glow), offset);
    const auto timing = recipe.timing.find(entry.info->name);
    if (entry.role == &output_role && timing != recipe.timing.end()) {
      define(identifiers.claim(entry.identifier + "_DELAY"), timing->second.delay);
      define(identifiers.claim(entry.identifier + "_OWED"), timing->second.owed);
    }
    const auto fed_by = recipe.state_outputs.find(entry.info->name);
    if (entry.role == &state_role && fed_by != recipe.state_outputs.end())
      define(identifiers.claim(identifier_characters(fed_by->second)), offset);
  }
  return text;
}

std::string c_type_of(DataType type) {
  switch (type) {
    case DataType::float32: return "float";
    case DataType::float64: return "double";
    case DataType::float16: return "uint16_t";
    case DataType::boolean: return "uint8_t";
    default: return fmt::format("{}_t", name_of(type));
  }
}

/// The io region as a struct's members. Their prefixes keep them clear of keywords and macros.
std::string fields_of(std::vector<Entry> entries, size_t io_bytes) {
  std::erase_if(entries, [](const Entry& entry) { return entry.buffer->bytes == 0; });
  std::ranges::sort(entries, {}, [](const Entry& entry) { return entry.buffer->offset; });
  std::string text;
  size_t end = 0;
  const auto pad_to = [&](size_t offset) {
    if (end < offset) text += fmt::format("  uint8_t gap_{}[{}];\n", end, offset - end);
  };
  for (const Entry& entry : entries) {
    pad_to(entry.buffer->offset);
    text += fmt::format("  {} {}_{}[{}];\n", c_type_of(entry.info->type), entry.role->field_prefix,
                        entry.identifier, element_count(entry.info->shape));
    end = entry.buffer->offset + entry.buffer->bytes;
  }
  pad_to(io_bytes);
  return text;
}

}  // namespace

std::string header_source(const Recipe& recipe) {
  Identifiers identifiers(recipe.name);
  const std::vector<Entry> entries = entries_of(recipe.plan, identifiers);
  std::string table;
  std::string sizes;
  size_t size_count = 0;
  for (const auto& [info, buffer, role, identifier] : entries) {
    table += fmt::format("      {{{}, {}, \"{}\", {}, {}, {}, sizes + {}}},\n",
                         string_literal(info->name), role->enumerator, name_of(info->type),
                         buffer->offset, buffer->bytes, info->shape.size(), size_count);
    for (const int64_t size : info->shape) sizes += fmt::format("{}, ", size);
    size_count += info->shape.size();
  }

  using fmt::arg;
  const Footprint footprint = footprint_of(recipe.plan);
  // A microcontroller has no cache lines to respect, and no RAM to spare for them.
  const size_t alignment = recipe.platform.board && !recipe.glow
                               ? recipe.platform.target->alignment()
                               : memory_alignment;
  return fmt::format(
      header_template, arg("name", recipe.name), arg("upper", upper_case(recipe.name)),
      arg("version", version()), arg("target", recipe.platform.name),
      arg("glow", recipe.glow ? glow_macros : ""), arg("constant_bytes", footprint.constant_bytes),
      arg("io_bytes", footprint.io_bytes), arg("scratch_bytes", footprint.scratch_bytes),
      arg("alignment", alignment), arg("offsets", offset_macros(recipe, entries, identifiers)),
      arg("tensor_count", entries.size()), arg("layer_count", recipe.plan.steps.size()),
      arg("fields", fields_of(entries, footprint.io_bytes)), arg("sizes", sizes),
      arg("table", table), arg("functions", function_declarations(recipe.name, recipe.plan)));
}

}  // namespace runnel::bundle
