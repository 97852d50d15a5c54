#include "compiler/cells/piece.h"

#include <algorithm>

#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/index.h"
#include "ops/core/view.h"

namespace runnel::cells {
namespace {

/// The piece's place in `source`, where `view` shows how the piece's own source lies in it.
std::optional<Piece> seen_through(const Piece& piece, const View& view, Value source) {
  int64_t run = 1;
  for (int axis = view.rank() - 1;
       axis >= 0 && (view.shape[axis] == 1 || view.strides[axis] == run); --axis) {
    run *= view.shape[axis];
  }
  Piece result = {source, 0, 0, piece.rows, piece.columns};
  for (int64_t row = 0; row < piece.rows; ++row) {
    int64_t position = piece.offset + row * piece.row_stride;
    if (position % run + piece.columns > run) return {};
    int64_t offset = view.offset;
    for (int axis = view.rank() - 1; axis >= 0; position /= view.shape[axis--]) {
      offset += position % view.shape[axis] * view.strides[axis];
    }
    if (row == 0) result.offset = offset;
    if (row == 1) result.row_stride = offset - result.offset;
    if (offset != result.offset + row * result.row_stride) return {};
  }
  return result;
}

/// Where a position of a concatenation's output is among its parts.
struct PartPlace {
  size_t part;
  int64_t offset;
  /// How many elements from there on are adjacent in both.
  int64_t run;
};

PartPlace place_in_parts(Value joined, int64_t position) {
  const auto& concat = *joined.made_by<ops::Concat>();
  const int64_t inner = dense_strides(joined.shape())[concat.axis];
  const int64_t span = inner * joined.dim(concat.axis);
  const size_t part =
      std::ranges::upper_bound(concat.starts, position % span / inner) - concat.starts.begin() - 1;
  const int64_t part_span = inner * joined.input(part).dim(concat.axis);
  const int64_t within = position % span - concat.starts[part] * inner;
  return {part, position / span * part_span + within, part_span - within};
}

std::optional<Piece> within_part(const Piece& piece) {
  const PartPlace first = place_in_parts(piece.source, piece.offset);
  Piece result = {piece.source.input(first.part), first.offset, 0, piece.rows, piece.columns};
  for (int64_t row = 0; row < piece.rows; ++row) {
    const PartPlace place = place_in_parts(piece.source, piece.offset + row * piece.row_stride);
    if (row == 1) result.row_stride = place.offset - first.offset;
    if (place.part != first.part || place.run < piece.columns ||
        place.offset != first.offset + row * result.row_stride) {
      return {};
    }
  }
  return result;
}

View dense(Value value) { return dense_view(-1, value.type(), value.shape()); }

}  // namespace

Piece resolved(Piece piece) {
  if (piece.rows == 1) piece.row_stride = 0;
  for (std::optional<Piece> next = piece; next && !(piece = *next).source.is_constant();) {
    const Value source = piece.source;
    const auto* view = ops::as_view(source.node());
    if (source.made_by<ops::Reshape>() != nullptr) {
      next->source = source.input();
    } else if (view != nullptr) {
      next = seen_through(piece, *view->view_of(dense(source.input())), source.input());
    } else {
      next = source.made_by<ops::Concat>() != nullptr ? within_part(piece) : std::nullopt;
    }
  }
  return piece;
}

Piece whole(Value value) {
  const int64_t columns = value.rank() == 0 ? 1 : value.dim(-1);
  return resolved({value, 0, columns, value.size() / columns, columns});
}

std::optional<Piece> operand_of(const Piece& piece, size_t input) {
  Value operand = piece.source.input(input);
  if (operand.shape() == piece.source.shape())
    return resolved({operand, piece.offset, piece.row_stride, piece.rows, piece.columns});
  // A constant can be spread out for nothing, which makes a repeated scalar a row like any other.
  if (operand.is_constant() && operand.rank() > 0 && operand.dim(-1) == 1) {
    operand = ops::broadcast(operand, piece.source.shape());
  }
  const auto result =
      seen_through(piece, dense(operand).broadcast_to(piece.source.shape()), operand);
  if (!result) return {};
  return resolved(*result);
}

std::vector<Piece> split_columns(const Piece& piece) {
  // An input, a state and a context, or both directions of the layer below.
  constexpr size_t max_parts = 4;
  if (piece.source.is_constant() || piece.source.made_by<ops::Concat>() == nullptr) return {piece};
  std::vector<Piece> parts;
  for (Piece rest = piece; rest.columns > 0;) {
    Piece part = rest;
    part.columns = std::min(rest.columns, place_in_parts(piece.source, rest.offset).run);
    parts.push_back(resolved(part));
    if (parts.size() > max_parts || parts.back().source == piece.source) return {piece};
    rest.offset += part.columns;
    rest.columns -= part.columns;
  }
  return parts;
}

std::optional<std::vector<float>> constant_row(const Piece& piece) {
  if (!piece.source.is_constant()) return {};
  if (const auto number = ops::uniform_number(piece.source)) {
    return std::vector(piece.columns, static_cast<float>(*number));
  }
  const Tensor tensor = ops::evaluate(piece.source);
  const auto row = [&](int64_t index) {
    return tensor.values<float>().subspan(piece.offset + index * piece.row_stride, piece.columns);
  };
  for (int64_t index = 1; index < piece.rows; ++index) {
    if (!std::ranges::equal(row(0), row(index))) return {};
  }
  return std::vector(row(0).begin(), row(0).end());
}

bool is_zero(const Piece& piece) {
  const auto row = constant_row(piece);
  return row && std::ranges::count(*row, 0.0F) == piece.columns;
}

Value stacked(const std::vector<Piece>& pieces) {
  const Piece& first = pieces.front();
  const auto count = std::ssize(pieces);
  // The source as lines that each hold one row, at the same column in all.
  const int64_t last_axis = first.source.rank() > 0 ? first.source.dim(-1) : 1;
  const int64_t width = std::max(first.columns, last_axis);
  const int64_t column = first.offset % width;
  const auto is_on_lines = [&](const Piece& piece) {
    return piece.source == first.source && piece.offset % width == column &&
           piece.row_stride % width == 0;
  };
  const bool on_lines = first.source.size() % width == 0 && column + first.columns <= width &&
                        std::ranges::all_of(pieces, is_on_lines);
  if (!on_lines && count > 1) {
    Values parts;
    for (const Piece& piece : pieces) parts.push_back(stacked({piece}));
    return ops::concat(parts, 0);
  }

  Value table = ops::reshape(first.source, {first.source.size()});
  std::vector<int64_t> positions;
  if (on_lines) {
    table =
        ops::slice(ops::reshape(table, {table.size() / width, width}), 1, column, first.columns);
  } else {
    table = ops::unfold(table, 0, {first.columns});
  }
  const bool descends = pieces.back().offset < first.offset;
  for (int64_t i = 0; i < count; ++i) {
    const Piece& piece = pieces[descends ? count - 1 - i : i];
    for (int64_t row = 0; row < piece.rows; ++row) {
      positions.push_back((piece.offset + row * piece.row_stride) / (on_lines ? width : 1));
    }
  }
  const Value rows =
      ops::gather(table, table.graph().add_constant(Tensor::of({count, first.rows}, positions)), 0);
  return descends ? ops::reverse(rows, 0) : rows;
}

}  // namespace runnel::cells
