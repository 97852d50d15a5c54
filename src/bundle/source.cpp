#include "bundle/source.h"

#include <fmt/format.h>

#include <algorithm>

#include "bundle/c_text.h"
#include "bundle/embedded.h"
#include "kernels/checksum.h"

namespace runnel::bundle {
namespace {

constexpr std::string_view weights_template =
    R"(/* Links {name}.weights.bin in as {name}_weights. Give the compiler this folder with -I. */
#include "{name}.h"

#define QUOTED(number) #number
#define TEXT(number) QUOTED(number)

__asm__(".pushsection .rodata.{name}_weights, \"a\"\n"
        ".balign " TEXT({upper}_MEM_ALIGN) "\n"
        ".global {name}_weights\n"
        ".type {name}_weights, %object\n"
        "{name}_weights:\n"
        ".incbin \"{name}.weights.bin\"\n"
        ".size {name}_weights, . - {name}_weights\n"
        ".popsection\n");
)";

constexpr std::string_view cmake_template =
    R"(# include() this file, then link the target {name}. It needs the languages C and CXX.
add_library({name} STATIC
  "${{CMAKE_CURRENT_LIST_DIR}}/{name}.cpp" "${{CMAKE_CURRENT_LIST_DIR}}/{name}.weights.c")
target_include_directories({name} PUBLIC "${{CMAKE_CURRENT_LIST_DIR}}")
target_compile_features({name} PRIVATE cxx_std_17)
# {flags_note}
target_compile_options({name} PRIVATE -O2{size_flag} -fno-exceptions -fno-fast-math{flags})
set_source_files_properties("${{CMAKE_CURRENT_LIST_DIR}}/{name}.weights.c" PROPERTIES
  OBJECT_DEPENDS "${{CMAKE_CURRENT_LIST_DIR}}/{name}.weights.bin")
)";

std::string constant_region(const Plan& plan) {
  std::string region(footprint_of(plan).constant_bytes, '\0');
  for (const Buffer& buffer : plan.buffers) {
    if (buffer.region != Region::constants) continue;
    std::ranges::copy(buffer.elements->bytes(),
                      reinterpret_cast<std::byte*>(region.data()) + buffer.offset);
  }
  return region;
}

std::string cmake_source(const Recipe& recipe) {
  const bool is_firmware = recipe.platform.board.has_value();
  std::string flags;
  for (const std::string& flag : recipe.platform.flags) flags += ' ' + flag;
  // A pragma in the source tells GCC.
  const char* size_flag = recipe.goal == Goal::size ? " $<$<CXX_COMPILER_ID:Clang>:-Os>" : "";
  return fmt::format(
      cmake_template, fmt::arg("name", recipe.name), fmt::arg("size_flag", size_flag),
      fmt::arg("flags", is_firmware ? "" : flags),
      fmt::arg("flags_note", is_firmware
                                 ? "The CPU's flags are the whole firmware's, such as" + flags
                                 : "For " + recipe.platform.name));
}

}  // namespace

Footprint footprint_of(const Plan& plan) {
  const auto not_empty = [](size_t bytes) { return std::max<size_t>(bytes, 1); };
  return {not_empty(plan.constant_bytes), not_empty(plan.io_bytes), not_empty(plan.scratch_bytes)};
}

Files bundle_files(const Recipe& recipe) {
  const std::string& name = recipe.name;
  const FixedKernels fixed = fix_kernels(recipe.plan, recipe.platform, recipe.goal);
  Files files = fixed.headers;
  add_kernel_header(files, "checksum.h");
  const std::string& weights = files[name + ".weights.bin"] = constant_region(recipe.plan);
  const uint32_t checksum =
      kernels::checksum(reinterpret_cast<const kernels::Byte*>(weights.data()), weights.size());
  files[name + ".h"] = header_source(recipe);
  files[name + ".cpp"] = steps_source(recipe, fixed, checksum);
  files[name + ".weights.c"] =
      fmt::format(weights_template, fmt::arg("name", name), fmt::arg("upper", upper_case(name)));
  files[name + ".cmake"] = cmake_source(recipe);
  if (recipe.glow) files[name + ".weights.txt"] = byte_literals(weights);
  return files;
}

}  // namespace runnel::bundle
