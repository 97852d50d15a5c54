#include "ops/sparse/packing.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <utility>

#include "graph/shape.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

using kernels::max_chunk_vectors;
using kernels::run_vectors;

/// The columns of one run, which leave room in 16 bits for a window that starts before them.
constexpr uint32_t band_columns = 1 << 15;
/// Keeps the room for staged inputs within 8 MB.
constexpr uint32_t most_staged_columns = 1 << 16;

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
                           const kernels::Geometry& geometry, bool in_floats)
    : geometry_(geometry),
      gates_(gates),
      units_(weights.shape[0] / gates),
      in_floats_(in_floats),
      type_(kernel_type(weights.type())),
      row_starts_(weights.shape[0] + 1) {
  const bool of_bytes = type_ == kernels::Type::i8 && !in_floats;
  const uint32_t group = of_bytes ? geometry.byte_group : 1;
  const bool is_small = weights.type() == DataType::int32 &&
                        std::ranges::all_of(weights.values.values<int32_t>(), [](int32_t weight) {
                          return weight == static_cast<int8_t>(weight);
                        });
  weight_bytes_ = type_ == kernels::Type::i8 || is_small ? static_cast<int>(group) : 4;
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
    if (type_ == kernels::Type::i8) {
      terms_.back().bits |= static_cast<uint32_t>(values[i]) << (offset % group * 8);
    } else {
      std::memcpy(&terms_.back().bits, values + 4 * i, 4);
    }
  }
  std::partial_sum(row_starts_.begin(), row_starts_.end(), row_starts_.begin());
  would_round_ = in_floats && !has_exact_sums();
  // With a bound, so that a few weights among very many columns take little memory.
  if (column_count_ / 64 < terms_.size()) {
    is_used_.resize(column_count_);
    for (const Term& term : terms_) is_used_[term.column] = 1;
  }
}

double SparseMatrix::adjacent_share() const {
  size_t count = 0;
  for (size_t i = 1; i < terms_.size(); ++i) count += terms_[i].column == terms_[i - 1].column + 1;
  return static_cast<double>(count) / static_cast<double>(std::max<size_t>(terms_.size(), 1));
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
/// or after the inputs. With posts, each four lanes go on in that way by themselves.
void SparseMatrix::take_entries(SparseForm form, uint32_t end_column, Cursor& cursor,
                                std::vector<Entry>& entries) const {
  if (form == SparseForm::quads) return take_quads(end_column, cursor, entries);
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
    for (uint32_t lane = 0, column = least; lane < lanes; ++lane) {
      if (form == SparseForm::posts && lane % 4 == 0) {
        const uint32_t next = std::ranges::min(std::span(heads).subspan(lane, 4));
        column = next < end_column ? next : least;
        reach = column + 1;
      }
      entry.lanes[lane] = {column, 0};
      if (heads[lane] >= reach) continue;
      entry.lanes[lane] = terms_[cursor.next[lane]++];
      heads[lane] = next_column(cursor, lane);
    }
  }
}

/// The adjacent columns that the form reads together, and multiplies whatever they hold.
int SparseMatrix::read_width(SparseForm form) const {
  if (form == SparseForm::spans) return geometry_.lanes;
  return form == SparseForm::quads || form == SparseForm::strips ? 4 : 1;
}

/// `width` adjacent columns that hold this one and all have weights. Any other column may hold
/// anything, so it must not be multiplied. They start as late as they can, but a whole vector is
/// better aligned.
std::optional<uint32_t> SparseMatrix::read_start(uint32_t column, uint32_t width) const {
  if (width == 1) return column;
  const auto are_used = [&](uint32_t start) {
    return start + width <= column_count_ && std::memchr(&is_used_[start], 0, width) == nullptr;
  };
  if (const uint32_t aligned = column / width * width; width > 4 && are_used(aligned))
    return aligned;
  for (uint32_t back = 0; back < width && back <= column; ++back) {
    if (are_used(column - back)) return column - back;
  }
  return {};
}

/// The lane's next term if it is in that column, or else a zero there.
SparseMatrix::Term SparseMatrix::take_term(Cursor& cursor, size_t lane, uint32_t column,
                                           uint32_t end_column) const {
  const bool has_term = column < end_column && next_column(cursor, lane) == column;
  return has_term ? terms_[cursor.next[lane]++] : Term{column, 0};
}

/// Four entries at a time. The lanes that share a column start at the least that they have left,
/// and when they have none, read that of the lanes that have.
void SparseMatrix::take_quads(uint32_t end_column, Cursor& cursor,
                              std::vector<Entry>& entries) const {
  entries.clear();
  for (;;) {
    std::array<uint32_t, max_lanes / 4> starts;
    starts.fill(UINT32_MAX);
    for (int lane = 0; lane < geometry_.lanes; ++lane)
      starts[lane / 4] = std::min(starts[lane / 4], next_column(cursor, lane));
    const uint32_t least = std::ranges::min(starts);
    if (least >= end_column) return;
    for (uint32_t& start : std::span(starts).first(geometry_.lanes / 4))
      start = *read_start(start < end_column ? start : least, 4);
    for (uint32_t step = 0; step < 4; ++step) {
      Entry& entry = entries.emplace_back();
      for (int lane = 0; lane < geometry_.lanes; ++lane)
        entry.lanes[lane] = take_term(cursor, lane, starts[lane / 4] + step, end_column);
    }
  }
}

/// The entries of one lane's row. Past its end, the last read is repeated with zeros.
void SparseMatrix::take_row(SparseForm form, uint32_t end_column, Cursor& cursor, int lane,
                            std::vector<Entry>& entries) const {
  const int width = read_width(form);
  entries.clear();
  for (uint32_t start = 0; next_column(cursor, lane) < end_column;) {
    Entry& entry = entries.emplace_back();
    for (int first = 0; first < kernels::entry_lanes(form, geometry_.lanes); first += width) {
      if (const uint32_t next = next_column(cursor, lane); next < end_column)
        start = *read_start(next, width);
      for (int i = 0; i < width; ++i)
        entry.lanes[first + i] = take_term(cursor, lane, start + i, end_column);
    }
  }
}

int SparseMatrix::stored_bytes(SparseForm form) const {
  return form == SparseForm::batched ? int{sizeof(float)} : weight_bytes_;
}

/// Of int8 weights in floats, whatever the inputs and the order of the terms.
bool SparseMatrix::has_exact_sums() const {
  constexpr double largest_input = 255, largest_exact = 1 << 24;
  for (size_t row = 0; row + 1 < row_starts_.size(); ++row) {
    double total = 0;
    for (uint32_t i = row_starts_[row]; i < row_starts_[row + 1]; ++i)
      total += std::abs(static_cast<int8_t>(terms_[i].bits));
    if (total * largest_input > largest_exact) return false;
  }
  return true;
}

bool SparseMatrix::can_take(SparseForm form) const {
  if (in_floats_ ? !kernels::has_form_in_floats(geometry_, form) || would_round_
                 : !kernels::has_form(geometry_, form, type_))
    return false;
  const bool can_stage = std::cmp_greater_equal(column_count_, geometry_.lanes) &&
                         column_count_ <= most_staged_columns;
  if ((in_floats_ || form == SparseForm::batched) && !can_stage) return false;
  if (form == SparseForm::window) return column_count_ >= 2U * geometry_.lanes;
  const int width = read_width(form);
  if (width == 1) return true;
  for (uint32_t column = 0; column < is_used_.size(); ++column) {
    if (is_used_[column] != 0 && !read_start(column, width)) return false;
  }
  return !is_used_.empty();
}

/// The columns of one run. Transposed inputs are read at random, so those of a band should fit the
/// first cache, unless that would leave its runs too short.
uint32_t SparseMatrix::band_width(SparseForm form) const {
  if (form != SparseForm::batched) return band_columns;
  constexpr int64_t cached_floats = 6 << 10, least_steps = 24;
  const int64_t rows = kernels::staged_rows(geometry_, form);
  const int64_t most_bands = std::ssize(terms_) / (gates_ * units_ * least_steps);
  const int64_t bands = std::min(divide_up(column_count_ * rows, cached_floats), most_bands);
  return static_cast<uint32_t>(
      std::min(divide_up(column_count_, std::max<int64_t>(bands, 1)), band_columns / rows));
}

/// Returns the number of terms in the chunks that it took.
template <class Visit>
int64_t SparseMatrix::for_each_run(SparseForm form, int64_t chunk_stride, Visit visit) const {
  const int vectors = kernels::chunk_units(gates_) * gates_;
  const int lanes = geometry_.lanes;
  const bool by_output = kernels::is_along_rows(form) || form == SparseForm::batched;
  const int count = by_output ? vectors * lanes : vectors;
  const uint32_t width = band_width(form);
  std::array<Cursor, max_chunk_vectors> cursors;
  std::vector<std::vector<Entry>> entries(count);
  std::vector<uint8_t> order(count);
  int64_t terms = 0;
  for (int64_t chunk = 0; chunk < chunk_count(); chunk += chunk_stride) {
    for (int vector = 0; vector < vectors; ++vector) {
      const Cursor& cursor = cursors[vector] = cursor_of(chunk, vector);
      for (int lane = 0; lane < lanes; ++lane) terms += cursor.end[lane] - cursor.next[lane];
    }
    for (uint32_t band = 0; band < column_count_; band += width) {
      for (int i = 0; i < count; ++i) {
        if (by_output) {
          take_row(form, band + width, cursors[i / lanes], i % lanes, entries[i]);
        } else {
          take_entries(form, band + width, cursors[i], entries[i]);
        }
      }
      std::ranges::iota(order, 0);
      std::ranges::sort(order, {}, [&](uint8_t vector) {
        return std::pair(-std::ssize(entries[vector]), vector);
      });
      const uint32_t first_column = band - std::min<uint32_t>(band, 2 * lanes);
      for (int i = 0; i < count && !entries[order[i]].empty(); i += run_vectors)
        visit(Run{chunk, first_column, std::span(order).subspan(i, run_vectors), entries});
    }
  }
  return terms;
}

/// Also completes the size.
kernels::SparseHeader SparseMatrix::header_for(SparseForm form, PackedSize& size) const {
  const int64_t entries = size.steps * run_vectors;
  const int64_t lanes = geometry_.lanes;
  size.bytes = int64_t{sizeof(kernels::SparseHeader)} + 4 * (chunk_count() + 1);
  const auto reserve = [&](int64_t bytes) {
    const int64_t start = round_up(size.bytes, 4 * lanes);
    size.bytes = start + bytes;
    return static_cast<uint32_t>(start / 4);
  };
  size.staged_columns = in_floats_ || form == SparseForm::batched ? column_count_ : 0;
  return {reserve(size.runs * int64_t{sizeof(kernels::SparseRun)}),
          reserve(entries / kernels::steps_per_read(form) *
                  kernels::step_columns(form, geometry_.lanes) * 2),
          reserve(form == SparseForm::window ? entries * lanes : 0),
          reserve(entries * kernels::entry_lanes(form, geometry_.lanes) * stored_bytes(form)),
          static_cast<uint32_t>(size.staged_columns)};
}

PackedSize SparseMatrix::measure(SparseForm form, int64_t chunk_stride) const {
  PackedSize size;
  if (!can_take(form)) return size;
  const int64_t terms = for_each_run(form, chunk_stride, [&](const Run& run) {
    ++size.runs;
    size.steps += static_cast<int64_t>(run.steps());
  });
  if (chunk_stride > 1) {
    // Such a sample says little of the rest.
    if (4 * terms * chunk_stride < std::ssize(terms_)) return measure(form, 1);
    size.runs = size.runs * std::ssize(terms_) / terms;
    size.steps = size.steps * std::ssize(terms_) / terms;
  }
  header_for(form, size);
  return size;
}

PackedSize SparseMatrix::rough_size_in(SparseForm form) const {
  constexpr int64_t enough_terms = 8 << 10;
  return measure(form, std::max<int64_t>(std::ssize(terms_) / enough_terms, 1));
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
  const int entry_lanes = kernels::entry_lanes(form, geometry_.lanes);
  const uint32_t column_stride =
      form == SparseForm::batched ? kernels::staged_rows(geometry_, form) : 1;
  uint32_t first_step = 0;
  for_each_run(form, 1, [&](const Run& run) {
    const auto steps = static_cast<uint32_t>(run.steps());
    kernels::SparseRun record = {std::exchange(first_step, first_step + steps), steps,
                                 run.first_column * column_stride};
    std::ranges::transform(run.vectors, record.vectors, [&](uint8_t vector) {
      if (form != SparseForm::batched) return vector;
      const auto [square, lane] = std::div(vector, geometry_.lanes);
      return static_cast<uint8_t>(lane * max_chunk_vectors + square);
    });
    append(runs, record);
    ++first_runs[run.chunk + 1];
    for (size_t step = 0; step < steps; ++step) {
      for (const uint8_t vector : run.vectors) {
        // A vector that has ended reads the longest one's inputs, with weights of zero.
        const bool has_ended = step >= run.entries_by_vector[vector].size();
        const Entry& entry = run.entries_by_vector[has_ended ? run.vectors[0] : vector][step];
        for (int lane = 0; step % kernels::steps_per_read(form) == 0 && lane < geometry_.lanes;
             lane += lanes_per_column) {
          const uint32_t column =
              form == SparseForm::window ? entry.column : entry.lanes[lane].column;
          append<uint16_t>(columns, (column - run.first_column) * column_stride);
        }
        for (const auto [column, bits] : std::span(entry.lanes, entry_lanes)) {
          if (form == SparseForm::window) append<uint8_t>(picks, column - entry.column);
          const uint32_t weight = has_ended ? 0 : bits;
          if (in_floats_ && form == SparseForm::batched) {
            append<float>(weights, static_cast<int8_t>(weight));
          } else {
            weight_bytes_ == 1 ? append<uint8_t>(weights, weight) : append(weights, weight);
          }
        }
      }
    }
  });
  std::partial_sum(first_runs.begin(), first_runs.end(), first_runs.begin());
  return result;
}

}  // namespace runnel::ops
