// Gather and scatter. Every index is checked before it is used.
#ifndef RUNNEL_KERNELS_INDEX_H
#define RUNNEL_KERNELS_INDEX_H

#include "number.h"
#include "params/movement.h"
#include "vector.h"

namespace runnel::kernels {
namespace {

template <class Params>
RUNNEL_INLINE bool read_index(const Params& p, const void* indices, Index position,
                              int64_t& index) {
  const Byte* from = static_cast<const Byte*>(indices) + position * bytes_of(p.index_type);
  index = p.index_type == Type::i32 ? read_aligned<int32_t>(from) : read_aligned<int64_t>(from);
  return wrap_index(index, p.table_rows);
}

template <class Isa>
RUNNEL_INLINE void copy_row(Byte* to, const Byte* from, Index bytes) {
  if (bytes == 4) {
    write(to, read<uint32_t>(from));
  } else if (bytes == 1) {
    *to = *from;
  } else if (are_words(to, from, bytes)) {
    copy_floats<Isa>(reinterpret_cast<float*>(to), reinterpret_cast<const float*>(from), bytes / 4);
  } else {
    copy_bytes(to, from, bytes);
  }
}

template <class Isa, class Number, class Params>
RUNNEL_INLINE Outcome gather_rows(const Params& p, Operands operands, Index row_bytes) {
  const auto* table = static_cast<const Byte*>(operands[GatherParams::table]);
  const auto* indices = static_cast<const Byte*>(operands[GatherParams::indices]);
  auto* to = static_cast<Byte*>(operands[GatherParams::output]);
  // Local copies, since any store of a byte might otherwise have changed them.
  const Index count = p.index_count, rows = p.table_rows;
  for (Index outer = p.outer; outer > 0; --outer, table += rows * row_bytes) {
    for (Index i = 0; i < count; ++i, to += row_bytes) {
      int64_t index = read_aligned<Number>(indices + i * sizeof(Number));
      if (!wrap_index(index, rows)) return Outcome::index_out_of_range;
      copy_row<Isa>(to, table + static_cast<Index>(index) * row_bytes, row_bytes);
    }
  }
  return Outcome::ok;
}

template <class Isa, class Number, class Params>
RUNNEL_INLINE Outcome gather_by(const Params& p, Operands operands) {
  // Single elements have a loop of their own.
  return p.row_bytes == 4 ? gather_rows<Isa, Number>(p, operands, 4)
                          : gather_rows<Isa, Number>(p, operands, p.row_bytes);
}

template <class Isa, class Params>
Outcome gather(const Params& p, Operands operands) {
  return p.index_type == Type::i32 ? gather_by<Isa, int32_t>(p, operands)
                                   : gather_by<Isa, int64_t>(p, operands);
}

template <class Isa, class Params>
Outcome scatter(const Params& p, Operands operands) {
  const Index size = bytes_of(p.type);
  const Index row_bytes = p.row_size * size;
  const auto* from = static_cast<const Byte*>(operands[ScatterParams::updates]);
  for (Index i = 0; i < p.index_count; ++i, from += row_bytes) {
    int64_t index = 0;
    if (!read_index(p, operands[ScatterParams::indices], i, index))
      return Outcome::index_out_of_range;
    Byte* to =
        static_cast<Byte*>(operands[ScatterParams::table]) + static_cast<Index>(index) * row_bytes;
    if (!p.combines) {
      copy_row<Isa>(to, from, row_bytes);
      continue;
    }
    with_stored_type(p.type, [&](auto like) RUNNEL_INLINE_LAMBDA {
      using Stored = decltype(like);
      for (Index at = 0; at < row_bytes; at += size) {
        const auto old = widen(read<Stored>(to + at));
        write(to + at,
              narrow(combine_numbers(p.reduction, old, widen(read<Stored>(from + at))), like));
      }
    });
  }
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
