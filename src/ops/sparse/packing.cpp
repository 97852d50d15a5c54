#include "ops/sparse/packing.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "graph/shape.h"

namespace runnel::ops {
namespace {

using kernels::max_chunk_vectors;
using kernels::run_vectors;

/// The columns of one run, which leave room in 16 bits for a window that starts before them.
constexpr uint32_t band_columns = 1 << 15;

/// Where the input that meets each weight of a row lies.
int64_t offset_of(uint32_t position, std::span<const int64_t> shape, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = shape.size() - 1; axis > 0; position /= shape[axis--])
    offset += position % shape[axis] * strides[axis];
  return offset + position * strides[0];
}

template <class T>
void append(std::byte*& to, T value) {
  std::memcpy(to, &value, sizeof value);
  to += sizeof value;
}

}  // namespace

struct SparseMatrix::Run {
  int64_t chunk;
  uint32_t first_column;
  /// Longest first.
  std::span<const uint8_t> vectors;
  std::span<const std::vector<Entry>> entries_by_vector;

  size_t steps() const { return entries_by_vector[vectors[0]].size(); }
};

SparseMatrix::SparseMatrix(const SparseTensor& weights, int gates, const Shape& strides,
                           const kernels::Geometry& geometry)
    : geometry_(geometry),
      gates_(gates),
      units_(weights.shape[0] / gates),
      of_bytes_(weights.type() == DataType::int8),
      row_starts_(weights.shape[0] + 1) {
  const uint32_t group = of_bytes_ ? geometry.byte_group : 1;
  const bool is_small = weights.type() == DataType::int32 &&
                        std::ranges::all_of(weights.values.values<int32_t>(), [](int32_t weight) {
                          return weight == static_cast<int8_t>(weight);
                        });
  weight_bytes_ = of_bytes_ || is_small ? static_cast<int>(group) : 4;
  const auto row_shape = std::span(weights.shape).subspan(1);
  const auto depth = static_cast<uint32_t>(element_count(row_shape));
  column_count_ = static_cast<uint32_t>(offset_of(depth - 1, row_shape, strides) / group + 1);

  terms_.reserve(weights.positions.size());
  const std::byte* values = weights.values.bytes().data();
  for (size_t i = 0; i < weights.positions.size(); ++i) {
    const auto offset =
        static_cast<uint32_t>(offset_of(weights.positions[i] % depth, row_shape, strides));
    uint32_t& count = row_starts_[weights.positions[i] / depth + 1];
    if (count == 0 || terms_.back().column != offset / group) {
      terms_.push_back({offset / group, 0});
      ++count;
    }
    if (of_bytes_) {
      terms_.back().bits |= static_cast<uint32_t>(values[i]) << (offset % group * 8);
    } else {
      std::memcpy(&terms_.back().bits, values + 4 * i, 4);
    }
  }
  std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
  // With a bound, so that a few weights among very many columns take little memory.
  if (kernels::has_form(geometry, SparseForm::quads, of_bytes_) &&
      column_count_ / 64 < terms_.size()) {
    is_used_.resize(column_count_);
    for (const Term& term : terms_) is_used_[term.column] = 1;
  }
}

int64_t SparseMatrix::chunk_count() const {
  return divide_up(units_, int64_t{kernels::chunk_units(gates_)} * geometry_.lanes);
}

SparseMatrix::Cursor SparseMatrix::cursor_of(int64_t chunk, int vector) const {
  Cursor cursor = {};
  const int64_t first = (chunk * kernels::chunk_units(gates_) + vector / gates_) * geometry_.lanes;
  for (int lane = 0; lane < std::min<int64_t>(geometry_.lanes, units_ - first); ++lane) {
    const int64_t row = vector % gates_ * units_ + first + lane;
    cursor.next[lane] = row_starts_[row];
    cursor.end[lane] = row_starts_[row + 1];
  }
  return cursor;
}

uint32_t SparseMatrix::next_column(const Cursor& cursor, size_t lane) const {
  return cursor.next[lane] < cursor.end[lane] ? terms_[cursor.next[lane]].column : UINT32_MAX;
}

/// Each entry starts at the least column that is left, and takes the next term of every lane that
/// has one within its reach. The other lanes read that column, so that none reads what lies between
/// or after the inputs.
void SparseMatrix::take_entries(SparseForm form, uint32_t end_column, Cursor& cursor,
                                std::vector<Entry>& entries) const {
  if (kernels::steps_per_read(form) > 1) return take_quads(form, end_column, cursor, entries);
  const auto lanes = static_cast<uint32_t>(geometry_.lanes);

  std::array<uint32_t, max_lanes> heads;
  heads.fill(UINT32_MAX);
  for (uint32_t lane = 0; lane < lanes; ++lane) heads[lane] = next_column(cursor, lane);
  entries.clear();
  for (uint32_t least = 0; (least = std::ranges::min(heads)) < end_column;) {
    Entry& entry = entries.emplace_back(Entry{least});
    uint32_t reach = form == SparseForm::shared ? least + 1 : end_column;
    if (form == SparseForm::window) {
      // Aligned, since a load that straddles two cache lines counts twice.
      entry.column = std::min(least / lanes * lanes, column_count_ - 2 * lanes);
      reach = std::min(reach, entry.column + 2 * lanes);
    }
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      entry.lanes[lane] = {least, 0};
      if (heads[lane] >= reach) continue;
      entry.lanes[lane] = terms_[cursor.next[lane]++];
      heads[lane] = next_column(cursor, lane);
    }
  }
}

/// The last four adjacent columns that hold this one and all have weights. Any other column may
/// hold anything, so it must not be multiplied.
std::optional<uint32_t> SparseMatrix::quad_start(uint32_t column) const {
  for (uint32_t back = 0; back < 4 && back <= column; ++back) {
    const uint32_t start = column - back;
    if (start + 4 <= column_count_ && std::memchr(&is_used_[start], 0, 4) == nullptr) return start;
  }
  return {};
}

/// Four entries at a time. The lanes that share a column start at the least that they have left,
/// and when they have none, read that of the lanes that have.
void SparseMatrix::take_quads(SparseForm form, uint32_t end_column, Cursor& cursor,
                              std::vector<Entry>& entries) const {
  const int columns = kernels::step_columns(form, geometry_.lanes),
            sharing = geometry_.lanes / columns;
  entries.clear();
  for (;;) {
    std::array<uint32_t, max_lanes> starts;
    starts.fill(UINT32_MAX);
    for (int lane = 0; lane < geometry_.lanes; ++lane)
      starts[lane / sharing] = std::min(starts[lane / sharing], next_column(cursor, lane));
    const uint32_t least = std::ranges::min(starts);
    if (least >= end_column) return;
    for (uint32_t& start : std::span(starts).first(columns))
      start = *quad_start(start < end_column ? start : least);
    for (uint32_t step = 0; step < 4; ++step) {
      Entry& entry = entries.emplace_back();
      for (int lane = 0; lane < geometry_.lanes; ++lane) {
        const uint32_t column = starts[lane / sharing] + step;
        const bool has_term = column < end_column && next_column(cursor, lane) == column;
        entry.lanes[lane] = has_term ? terms_[cursor.next[lane]++] : Term{column, 0};
      }
    }
  }
}

bool SparseMatrix::can_take(SparseForm form) const {
  if (!kernels::has_form(geometry_, form, of_bytes_)) return false;
  if (form == SparseForm::window) return column_count_ >= 2U * geometry_.lanes;
  if (kernels::steps_per_read(form) == 1) return true;
  return !is_used_.empty() && std::ranges::all_of(terms_, [&](const Term& term) {
    return quad_start(term.column).has_value();
  });
}

template <class Visit>
void SparseMatrix::for_each_run(SparseForm form, Visit visit) const {
  const int count = kernels::chunk_units(gates_) * gates_;
  std::array<Cursor, max_chunk_vectors> cursors;
  std::array<std::vector<Entry>, max_chunk_vectors> entries;
  std::vector<uint8_t> order(count);
  for (int64_t chunk = 0; chunk < chunk_count(); ++chunk) {
    for (int vector = 0; vector < count; ++vector) cursors[vector] = cursor_of(chunk, vector);
    for (uint32_t band = 0; band < column_count_; band += band_columns) {
      for (int vector = 0; vector < count; ++vector)
        take_entries(form, band + band_columns, cursors[vector], entries[vector]);
      std::ranges::iota(order, 0);
      std::ranges::sort(order, {}, [&](uint8_t vector) {
        return std::pair(-std::ssize(entries[vector]), vector);
      });
      const uint32_t first_column = band - std::min<uint32_t>(band, 2 * geometry_.lanes);
      for (int i = 0; i < count && !entries[order[i]].empty(); i += run_vectors)
        visit(Run{chunk, first_column, std::span(order).subspan(i, run_vectors), entries});
    }
  }
}

/// Also works out the size's bytes.
kernels::SparseHeader SparseMatrix::header_for(SparseForm form, PackedSize& size) const {
  const int64_t entries = size.steps * run_vectors;
  const int64_t lanes = geometry_.lanes;
  size.bytes = int64_t{sizeof(kernels::SparseHeader)} + 4 * (chunk_count() + 1);
  const auto reserve = [&](int64_t bytes) {
    const int64_t start = round_up(size.bytes, 4 * lanes);
    size.bytes = start + bytes;
    return static_cast<uint32_t>(start / 4);
  };
  return {reserve(size.runs * int64_t{sizeof(kernels::SparseRun)}),
          reserve(entries / kernels::steps_per_read(form) *
                  kernels::step_columns(form, geometry_.lanes) * 2),
          reserve(form == SparseForm::window ? entries * lanes : 0),
          reserve(entries * lanes * weight_bytes_)};
}

PackedSize SparseMatrix::size_in(SparseForm form) const {
  PackedSize size;
  if (!can_take(form)) return size;
  for_each_run(form, [&](const Run& run) {
    ++size.runs;
    size.steps += static_cast<int64_t>(run.steps());
  });
  header_for(form, size);
  return size;
}

Tensor SparseMatrix::packed(SparseForm form, PackedSize size) const {
  const kernels::SparseHeader header = header_for(form, size);
  Tensor result(DataType::int32, {size.bytes / 4});
  const auto at = [&](size_t word) { return result.bytes().data() + 4 * word; };
  std::byte *runs = at(header.runs), *columns = at(header.columns), *picks = at(header.picks),
            *weights = at(header.weights);
  std::memcpy(at(0), &header, sizeof header);
  const auto first_runs = result.values<int32_t>().subspan(sizeof header / 4, chunk_count() + 1);

  const int lanes_per_column = geometry_.lanes / kernels::step_columns(form, geometry_.lanes);
  uint32_t first_step = 0;
  for_each_run(form, [&](const Run& run) {
    const auto steps = static_cast<uint32_t>(run.steps());
    kernels::SparseRun record = {std::exchange(first_step, first_step + steps), steps,
                                 run.first_column};
    std::ranges::copy(run.vectors, record.vectors);
    append(runs, record);
    ++first_runs[run.chunk + 1];
    for (size_t step = 0; step < steps; ++step) {
      for (const uint8_t vector : run.vectors) {
        // A vector that has ended reads the longest one's inputs, with weights of zero.
        const bool has_ended = step >= run.entries_by_vector[vector].size();
        const Entry& entry = run.entries_by_vector[has_ended ? run.vectors[0] : vector][step];
        for (int lane = 0; step % kernels::steps_per_read(form) == 0 && lane < geometry_.lanes;
             lane += lanes_per_column) {
          const bool is_window = form == SparseForm::window;
          append<uint16_t>(
              columns, (is_window ? entry.column : entry.lanes[lane].column) - run.first_column);
        }
        for (const auto [column, bits] : std::span(entry.lanes, geometry_.lanes)) {
          if (form == SparseForm::window) append<uint8_t>(picks, column - entry.column);
          const uint32_t weight = has_ended ? 0 : bits;
          weight_bytes_ == 1 ? append<uint8_t>(weights, weight) : append(weights, weight);
        }
      }
    }
  });
  std::partial_sum(first_runs.begin(), first_runs.end(), first_runs.begin());
  return result;
}

}  // namespace runnel::ops
