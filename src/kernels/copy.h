// Strided copies: slices, transposes, broadcasts and padding that could not be left as strides.
#ifndef RUNNEL_KERNELS_COPY_H
#define RUNNEL_KERNELS_COPY_H

#include "integer.h"
#include "params/movement.h"

namespace runnel::kernels {
namespace {

using CopyCursor = Cursor<Byte, 2>;

/// Interleaves the lower or upper halves of two vectors.
template <int Half, class Float, int... Lane>
RUNNEL_INLINE Float zip(Float a, Float b, Sequence<Lane...> /*lanes*/) {
  constexpr int count = sizeof...(Lane);
  return __builtin_shufflevector(a, b, (Half * count / 2 + Lane / 2 + Lane % 2 * count)...);
}

/// Each round rotates the bits of an element's position by one, so log2(Count) rounds transpose a
/// matrix of Count rows.
template <class Isa, int Count>
RUNNEL_INLINE void zip_rounds(Vector<Isa> (&vectors)[Count], int rounds) {
  RUNNEL_UNROLL
  for (int round = 0; round < rounds; ++round) {
    Vector<Isa> zipped[Count];
    RUNNEL_UNROLL
    for (int i = 0; i < Count / 2; ++i) {
      zipped[2 * i] = zip<0>(vectors[i], vectors[i + Count / 2], LaneNumbers<Isa>{});
      zipped[2 * i + 1] = zip<1>(vectors[i], vectors[i + Count / 2], LaneNumbers<Isa>{});
    }
    RUNNEL_UNROLL
    for (int i = 0; i < Count; ++i) vectors[i] = zipped[i];
  }
}

/// Bytes are widened to words for the shuffles.
template <class Isa, bool OfBytes, class Params>
RUNNEL_INLINE void transpose_plane(const Params& p, const CopyCursor& start) {
  constexpr int side = lanes<Isa>;
  const Index source_stride = p.columns.stride[CopyParams::source];
  const Index target_stride = p.rows.stride[CopyParams::target];
  for (Index row = 0; row < p.rows.size; row += side) {
    const auto height = static_cast<int>(lesser<Index>(side, p.rows.size - row));
    for (Index column = 0; column < p.columns.size; column += side) {
      const auto width = static_cast<int>(lesser<Index>(side, p.columns.size - column));
      const CopyCursor at = start.moved(p.rows, row).moved(p.columns, column);
      Vector<Isa> square[side];
      const Byte* from = at[CopyParams::source];
      RUNNEL_UNROLL
      for (int i = 0; i < side; ++i) {
        square[i] = OfBytes ? reinterpret<Vector<Isa>>(widen_bytes<Isa>(from)) : load<Isa>(from);
        if (i + 1 < width) from += source_stride;
      }
      zip_rounds<Isa>(square, __builtin_ctz(side));
      Byte* to = at[CopyParams::target];
      RUNNEL_UNROLL
      for (int i = 0; i < side; ++i) {
        if (i >= height) continue;
        store_narrow<Isa>(OfBytes ? Type::i8 : Type::i32, to + i * target_stride,
                          reinterpret<IntVector<Isa>>(square[i]), width);
      }
    }
  }
}

template <class Float, int... Lane>
RUNNEL_INLINE Float even_lanes(Float a, Float b, Sequence<Lane...> /*lanes*/) {
  return __builtin_shufflevector(a, b, (2 * Lane)...);
}

/// Every other word, as windows with a stride of 2 need.
template <class Isa>
RUNNEL_INLINE void copy_alternate(float* to, const float* from, Index count) {
  for (; count > 0; count -= lanes<Isa>, to += lanes<Isa>, from += 2 * lanes<Isa>) {
    const Vector<Isa> second = load<Isa>(2 * count > lanes<Isa> ? from + lanes<Isa> : from);
    Isa::store_first(to, even_lanes(load<Isa>(from), second, LaneNumbers<Isa>{}),
                     static_cast<int>(lesser<Index>(lanes<Isa>, count)));
  }
}

/// The reverse, as upsampling needs: the words of two rows in turn.
template <class Isa>
RUNNEL_INLINE void interleave(float* to, const Byte* even, const Byte* odd, Index pairs) {
  for (Index i = 0; i < pairs; i += lanes<Isa>, to += 2 * lanes<Isa>) {
    const Vector<Isa> a = load<Isa>(even + 4 * i), b = load<Isa>(odd + 4 * i);
    const auto count = static_cast<int>(2 * lesser<Index>(lanes<Isa>, pairs - i));
    Isa::store_first(to, zip<0>(a, b, LaneNumbers<Isa>{}), lesser(count, lanes<Isa>));
    if (count > lanes<Isa>)
      Isa::store_first(to + lanes<Isa>, zip<1>(a, b, LaneNumbers<Isa>{}), count - lanes<Isa>);
  }
}

/// Calls body(target, source) for each row.
template <class Params, class Body>
RUNNEL_INLINE void for_each_row(const Params& p, CopyCursor at, Body body) {
  const Loop<2> rows = p.rows;
  for (Index row = 0; row < rows.size; ++row, at = at.moved(rows, 1)) {
    body(at[CopyParams::target], at[CopyParams::source]);
  }
}

template <class T, class Params>
RUNNEL_INLINE void copy_elements(const Params& p, const CopyCursor& at) {
  const Loop<2> columns = p.columns;
  for_each_row(p, at, [&](Byte* to, const Byte* from) RUNNEL_INLINE_LAMBDA {
    for (Index i = 0; i < columns.size; ++i) {
      write_aligned(to + i * columns.stride[CopyParams::target],
                    read_aligned<T>(from + i * columns.stride[CopyParams::source]));
    }
  });
}

template <class Isa, class Params>
RUNNEL_INLINE void copy_plane(const Params& p, const CopyCursor& at) {
  // Under this many useful elements, a square of shuffles costs more than single moves.
  constexpr Index least_transposed = lanes<Isa> * lanes<Isa> / 6;
  // Past this many bytes, the C library's copy repays its call.
  constexpr Index longest_inline = 1024;

  const Index count = p.columns.size;
  const Index source_stride = p.columns.stride[CopyParams::source];
  const bool adjacent_target = p.columns.stride[CopyParams::target] == p.element_bytes;
  const bool words = p.element_bytes == 4 && adjacent_target;
  if constexpr (lanes<Isa> > 1) {
    if (words && count == 2 && p.rows.stride[CopyParams::source] == 4 &&
        p.rows.stride[CopyParams::target] == 8) {
      const Byte* even = at[CopyParams::source];
      return interleave<Isa>(reinterpret_cast<float*>(at[CopyParams::target]), even,
                             even + source_stride, p.rows.size);
    }
  }
  if (words && source_stride == 4 && count * 4 <= longest_inline) {
    return for_each_row(p, at, [&](Byte* to, const Byte* from) RUNNEL_INLINE_LAMBDA {
      copy_floats<Isa>(reinterpret_cast<float*>(to), reinterpret_cast<const float*>(from), count);
    });
  }
  if (adjacent_target && source_stride == p.element_bytes) {
    return for_each_row(p, at, [&](Byte* to, const Byte* from) RUNNEL_INLINE_LAMBDA {
      copy_bytes(to, from, count * p.element_bytes);
    });
  }
  if (p.element_bytes == 1 && adjacent_target && source_stride == 0) {
    return for_each_row(p, at, [&](Byte* to, const Byte* from) RUNNEL_INLINE_LAMBDA {
      __builtin_memset(to, *from, count);
    });
  }
  if (words && source_stride == 0) {
    return for_each_row(p, at, [&](Byte* to, const Byte* from) RUNNEL_INLINE_LAMBDA {
      const Vector<Isa> repeated = splat<Isa>(read_aligned<float>(from));
      for (Index i = 0; i < count; i += lanes<Isa>) {
        Isa::store_first(reinterpret_cast<float*>(to) + i, repeated,
                         static_cast<int>(lesser<Index>(lanes<Isa>, count - i)));
      }
    });
  }
  if constexpr (lanes<Isa> > 1) {
    if (words && source_stride == 8) {
      return for_each_row(p, at, [&](Byte* to, const Byte* from) RUNNEL_INLINE_LAMBDA {
        copy_alternate<Isa>(reinterpret_cast<float*>(to), reinterpret_cast<const float*>(from),
                            count);
      });
    }
    const Index useful = lesser<Index>(lanes<Isa>, count) * lesser<Index>(lanes<Isa>, p.rows.size);
    if (adjacent_target && p.rows.stride[CopyParams::source] == p.element_bytes &&
        useful >= least_transposed) {
      if (p.element_bytes == 4) return transpose_plane<Isa, false>(p, at);
      if (p.element_bytes == 1) return transpose_plane<Isa, true>(p, at);
    }
  }
  switch (p.element_bytes) {
    case 1: return copy_elements<uint8_t>(p, at);
    case 2: return copy_elements<uint16_t>(p, at);
    case 4: return copy_elements<uint32_t>(p, at);
    default: return copy_elements<uint64_t>(p, at);
  }
}

template <class Isa, class Params>
Outcome copy(const Params& p, Operands operands) {
  for_each_point(p.outer, CopyCursor::of(operands),
                 [&](const CopyCursor& at) RUNNEL_INLINE_LAMBDA { copy_plane<Isa>(p, at); });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
