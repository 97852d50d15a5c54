#include "bundle/emulator.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "bundle/budget.h"
#include "bundle/build.h"
#include "bundle/embedded.h"
#include "bundle/firmware/report.h"
#include "graph/fail.h"
#include "plan/user_call.h"

namespace runnel::bundle {
namespace {

/// Room for the harness: its stack in RAM, and its code in flash.
constexpr size_t harness_bytes = 128 << 10;

Files harness_files(const Plan& plan, std::span<const Tensors> frames) {
  Files files;
  for (const std::string name : {"harness.c", "board.h", "report.h"})
    files[name] = embedded_file("bundle/firmware/" + name);
  std::string& inputs = files["inputs.bin"];
  for (const Tensors& frame : frames) {
    for (const Port& port : plan.inputs) {
      const auto bytes = frame.at(port.info.name).bytes();
      inputs.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    }
  }
  return files;
}

void read_into(std::istream& results, std::span<std::byte> bytes) {
  if (!results.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)))
    fail("the emulator stopped before the last step");
}

template <class Report>
Report read_report(std::istream& results) {
  Report report;
  read_into(results, std::as_writable_bytes(std::span(&report, 1)));
  return report;
}

void read_results(Emulation& emulation, std::istream& results, const Recipe& recipe, size_t steps) {
  const auto instructions_in = [&](uint32_t ticks) {
    return std::llround(ticks / recipe.platform.board->ticks_per_instruction);
  };
  const auto loops = read_report<LoopReport>(results);
  const int64_t counted = instructions_in(loops.long_ticks) - instructions_in(loops.short_ticks);
  constexpr int executed = KNOWN_LOOP_TURNS * INSTRUCTIONS_PER_TURN;
  if (counted != executed)
    fail("this QEMU's {} counts {} instructions as {}", emulation.board, executed, counted);

  for (size_t step = 0; step < steps; ++step) {
    const auto report = read_report<StepReport>(results);
    if (report.status != 0)
      fail("step {} on the board: {}", step, describe(static_cast<Status>(report.status)));
    emulation.instructions.push_back(instructions_in(report.ticks));
    emulation.stack_bytes = std::max<size_t>(emulation.stack_bytes, report.stack_bytes);
    Tensors& outputs = emulation.outputs.emplace_back();
    for (const Port& port : recipe.plan.outputs) {
      Tensor& output = outputs[port.info.name] = Tensor(port.info.type, port.info.shape);
      read_into(results, output.bytes());
    }
  }
}

}  // namespace

Emulation run_on_board(const Recipe& recipe, const Tool& compiler,
                       std::span<const Tensors> frames) {
  for (const Step& step : recipe.plan.steps) {
    if (const UserCall* call = user_call_of(step))
      unsupported("function \"{}\" is not on the board, so the model cannot be emulated",
                  call->name);
  }
  const Board& board = recipe.platform.board.value();
  Emulation emulation{board.name, compiler.command.front(), footprint_of(recipe.plan)};
  located([&] { return fmt::format("the board {} is too small", board.name); },
          [&] {
            check_ram(recipe.plan, emulation.footprint, board.ram.bytes - harness_bytes);
            check_flash(recipe.plan, emulation.footprint, board.flash.bytes - harness_bytes);
          });

  const Build build(recipe.platform, compiler, recipe.name, bundle_files(recipe));
  emulation.footprint.code_bytes = build.code_bytes();
  build.folder().write(harness_files(recipe.plan, frames));
  const std::string program =
      build.link({"-D" + board.macro, fmt::format("-DSTEP_COUNT={}", frames.size()), "-e", "start",
                  "harness.c", recipe.name + ".weights.c"});
  run(board.emulator, {{"-kernel", program}}, build.folder());
  std::istringstream results(build.folder().read("results.bin"));
  read_results(emulation, results, recipe, frames.size());
  return emulation;
}

}  // namespace runnel::bundle
