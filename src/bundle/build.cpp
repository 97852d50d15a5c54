#include "bundle/build.h"

#include <cstdlib>
#include <iterator>
#include <sstream>

#include "bundle/embedded.h"
#include "graph/fail.h"

namespace runnel::bundle {
namespace {

constexpr const char* object_name = "bundle.o";

Tool gnu_tool(const Toolchain& toolchain, const std::string& program, Arguments arguments = {}) {
  arguments.insert(arguments.begin(),
                   toolchain.triple.empty() ? program : toolchain.triple + '-' + program);
  return {arguments, toolchain.packages};
}

}  // namespace

Tool system_compiler() {
  const char* setting = std::getenv("CXX");
  // Like make, this takes a command of several words, such as "ccache g++".
  std::istringstream words(setting != nullptr ? setting : "");
  const Arguments command(std::istream_iterator<std::string>(words), {});
  return {command.empty() ? Arguments{"c++"} : command, "g++"};
}

Tool compiler_for(const Platform& platform, const std::string& choice) {
  if (!choice.empty() && choice != "gcc" && choice != "clang")
    fail("compiler must be gcc or clang, not \"{}\"", choice);
  if (!choice.empty() && !platform.board)
    fail("compiler applies to microcontrollers; for {}, set CXX", platform.name);
  const Toolchain& toolchain = platform.toolchain;
  if (toolchain.triple.empty()) return system_compiler();
  if (choice.empty() ? !platform.prefers_clang : choice == "gcc")
    return gnu_tool(toolchain, "g++", toolchain.library_flags);
  // The kernels need only Clang's own headers. Enumerations are as wide as GCC makes them on Arm.
  return {{"clang-19", "--target=" + toolchain.triple, "-nostdlibinc", "-fshort-enums",
           "-fno-exceptions"},
          "clang-19"};
}

Build::Build(const Platform& platform, const Tool& compiler, std::string name, const Files& files)
    : platform_(platform), name_(std::move(name)) {
  folder_.write(files);
  run(compiler, {platform.flags, {"-std=c++17", "-O2", "-c", name_ + ".cpp", "-o", object_name}},
      folder_);
}

size_t Build::code_bytes() const {
  // The functions of Lambda layers are the firmware's to define.
  const std::string file =
      platform_.board ? link({"-e", name_, "-Wl,--warn-unresolved-symbols"}) : object_name;
  // A line of headings, then the sizes of text and data.
  std::istringstream table(run(gnu_tool(platform_.toolchain, "size"), {{"-B", file}}, folder_));
  std::string headings;
  size_t text = 0;
  size_t data = 0;
  if (!(std::getline(table, headings) >> text >> data))
    fail("cannot read the output of size: {}", table.str());
  return text + data;
}

std::string Build::link(const Arguments& arguments) const {
  const Board& board = platform_.board.value();
  folder_.write(
      {{"board.ld", fmt::format("MEMORY {{\n"
                                "  flash (rx) : ORIGIN = {}, LENGTH = {}\n"
                                "  ram (rw) : ORIGIN = {}, LENGTH = {}\n"
                                "}}\n{}",
                                board.flash.start, board.flash.bytes, board.ram.start,
                                board.ram.bytes, embedded_file("bundle/firmware/sections.ld"))}});
  const Toolchain& toolchain = platform_.toolchain;
  std::string program = "firmware.elf";
  run(gnu_tool(toolchain, "gcc", toolchain.library_flags),
      {platform_.flags,
       arguments,
       {"-O2", "-nostartfiles", "-Tboard.ld", "-Wl,--gc-sections", object_name, "-lm", "-o",
        program}},
      folder_);
  return program;
}

}  // namespace runnel::bundle
