#include "cli/table.h"

#include <fmt/core.h>

#include <algorithm>

namespace runnel::cli {
namespace {

/// In UTF-8 characters.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string printable(std::string_view text, Newlines newlines) {
  std::string result;
  for (const unsigned char byte : text) {
    // UTF-8 writes the controls U+0080 to U+009F as C2 80 to C2 9F.
    const bool ends_control = byte >= 0x80 && byte < 0xa0 && result.ends_with('\xc2');
    if (ends_control) result.pop_back();
    const bool is_control = byte < ' ' || byte == 0x7f || ends_control;
    if (is_control && (byte != '\n' || newlines == Newlines::escape)) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += static_cast<char>(byte);
    }
  }
  return result;
}

Table::Table(std::vector<std::string> headings) : widths_(headings.size()) {
  for (std::string& heading : headings) {
    align_right_.push_back(heading.starts_with('>'));
    if (align_right_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells) {
  for (size_t column = 0; column < cells.size(); ++column) {
    cells[column] = printable(cells[column]);
    widths_[column] = std::max(widths_[column], width_of(cells[column]));
  }
  rows_.push_back(std::move(cells));
}

void Table::print() {
  for (const std::vector<std::string>& row : rows_) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string padding(widths_[column] - width_of(row[column]), ' ');
      line += align_right_[column] ? padding + row[column] : row[column] + padding;
      line += "  ";
    }
    line.erase(line.find_last_not_of(' ') + 1);
    fmt::print("{}\n", line);
  }
  rows_.clear();
}

}  // namespace runnel::cli
