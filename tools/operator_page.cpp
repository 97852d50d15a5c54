// Keeps the tables in docs/operators.md and docs/limits.md in step with the code.
//
//   operator_page FILE          rewrites everything after the marker
//   operator_page FILE --check  fails if that would change the file
#include <fmt/format.h>

#include <fstream>
#include <sstream>
#include <string>

#include "graph/limits.h"
#include "graph/text.h"
#include "ops/onnx/compose.h"

namespace {

using namespace runnel;

constexpr std::string_view marker =
    "<!-- Generated from here on: cmake --build build --target update_operator_page -->\n";

std::string attribute_list(std::string_view attributes) {
  std::vector<std::string> entries;
  for (std::string_view attribute : split_text(attributes, ' ')) {
    if (attribute.empty()) continue;
    const std::vector<std::string_view> parts = split_text(attribute, '=');
    std::string& entry = entries.emplace_back(fmt::format("`{}`", parts[0]));
    if (parts.size() == 2 && parts[1] != "TYPE") {
      entry += fmt::format(" ({})", fmt::join(split_text(parts[1], '|'), ", "));
    }
  }
  return fmt::format("{}", fmt::join(entries, ", "));
}

std::string opsets_section() {
  return fmt::format(
      "\n## Opsets\n\n"
      "Every operator follows opsets 7 to {}. Older and newer opsets are accepted too, since a "
      "new\n"
      "attribute, input or type is refused by name. The exceptions in a newer opset are those "
      "whose\n"
      "meaning ONNX has changed before with no such sign:\n{}.\n",
      onnx::newest_opset, fmt::join(onnx::redefined_operators(), ", "));
}

std::string limits_section() {
  std::string text = "\n| What | At most |\n|---|---|\n";
  const auto row = [&](std::string_view what, int64_t most) {
    text += fmt::format("| {} | {} |\n", what, fmt::group_digits(most));
  };
  row("Axes of a tensor", max_rank);
  row("Elements of a tensor", INT32_MAX);
  row("Bytes of a file", INT32_MAX);
  row("GiB of weights, with external data", limits::weight_bytes >> 30);
  row("Nodes in a file, with nested graphs and each call of a function", limits::source_nodes);
  row("MiB of function bodies, counting each call", limits::inlined_bytes >> 20);
  row("Depth of nested graphs and function calls", limits::nesting);
  row("Nodes in a plan, with unrolled iterations", limits::expanded_nodes);
  row("Iterations of a loop", limits::trip_count);
  row("Elements of a computed table: a range, a window, resampling weights", limits::table_size);
  row("GiB of constants computed for a plan", limits::folded_bytes >> 30);
  row("More bytes of them for each byte of weights", limits::folded_bytes_per_weight_byte);
  row("Operations that compute them", limits::folded_operations);
  row("More operations for each byte of weights", limits::folded_operations_per_weight_byte);
  row("GiB of a plan's inputs, outputs, state and scratch", limits::working_bytes >> 30);
  return text;
}

std::string operators_section() {
  std::string text = "\n## Operators\n";
  for (const onnx::Family& family : onnx::families()) {
    text +=
        fmt::format("\n### {}\n\n| Operator | Attributes | Notes |\n|---|---|---|\n", family.title);
    for (const onnx::Operator& op : family.operators) {
      text += fmt::format("| {} | {} | {} |\n", op.name, attribute_list(op.attributes), op.note);
    }
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) {
  const bool is_check = argc == 3 && std::string_view(argv[2]) == "--check";
  if (argc != 2 && !is_check) {
    fmt::print(stderr, "usage: operator_page FILE [--check]\n");
    return 2;
  }
  const char* path = argv[1];
  const std::string page = (std::ostringstream() << std::ifstream(path).rdbuf()).str();
  const size_t place = page.find(marker);
  if (place == page.npos) {
    fmt::print(stderr, "{} lacks the line {}", path, marker);
    return 1;
  }
  const std::string current =
      page.substr(0, place + marker.size()) + (std::string_view(path).ends_with("limits.md")
                                                   ? limits_section()
                                                   : opsets_section() + operators_section());
  if (current == page) return 0;
  if (is_check) {
    fmt::print(stderr, "{} is out of date: build the target update_operator_page\n", path);
    return 1;
  }
  return (std::ofstream(path) << current).flush() ? 0 : 1;
}
