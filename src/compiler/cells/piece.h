// A matrix that lies somewhere inside a value, however the exporter split and reshaped it.
#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace runnel::cells {

/// Element (r, c) is at row-major position offset + r * row_stride + c of `source`.
struct Piece {
  Value source;
  int64_t offset = 0;
  int64_t row_stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;

  bool operator==(const Piece&) const = default;
  bool is_whole() const {
    return rows * columns == source.size() && (rows == 1 || row_stride == columns);
  }
};

/// The same elements in the value that computes them, behind any views and concatenations.
Piece resolved(Piece piece);
/// All of `value`, as rows of its last axis, resolved.
Piece whole(Value value);
/// The matching piece of one input of an elementwise node, resolved.
std::optional<Piece> operand_of(const Piece& piece, size_t input);
/// Its columns, part by part, if they span a concatenation; otherwise the piece alone.
std::vector<Piece> split_columns(const Piece& piece);

/// The row that a constant piece repeats.
std::optional<std::vector<float>> constant_row(const Piece& piece);
bool is_zero(const Piece& piece);

/// [pieces, rows, columns], as a view of their source where they allow it.
Value stacked(const std::vector<Piece>& pieces);

}  // namespace runnel::cells
