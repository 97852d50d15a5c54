#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace runnel::cli {

enum class Newlines { escape, keep };

/// With control characters spelled out, so that a name in a model cannot drive the terminal.
std::string printable(std::string_view text, Newlines newlines = Newlines::escape);

/// Aligned columns of text.
class Table {
 public:
  /// A heading that starts with '>' aligns its column to the right.
  explicit Table(std::vector<std::string> headings);

  void add(std::vector<std::string> cells);
  /// Prints the rows added since the last call, so that a long table need not stay in memory.
  void print();

 private:
  std::vector<bool> align_right_;
  std::vector<size_t> widths_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace runnel::cli
