// The elementwise functions of other types than float32 that need no 64-bit arithmetic.
#ifndef RUNNEL_KERNELS_LANE_MAP_H
#define RUNNEL_KERNELS_LANE_MAP_H

#include "halves.h"
#include "params/wide.h"
#include "simd/scalar.h"

namespace runnel::kernels {
namespace {

template <class Params>
RUNNEL_INLINE void select_byte_row(const Params& p, Cursor<Byte, 4> at) {
  const bool holds = *at[1] != 0;
  const Byte* from = holds ? at[2] : at[3];
  const bool repeats = (holds ? p.inner.stride[2] : p.inner.stride[3]) == 0;
  repeats ? __builtin_memset(at[0], *from, p.inner.size)
          : __builtin_memcpy(at[0], from, p.inner.size);
}

template <class Isa, class Params>
RUNNEL_INLINE void map_integers(const Params& p, Cursor<Byte, 4> at) {
  using Int = IntVector<Isa>;
  using Wrapping = typename UnsignedLanes<Isa>::Type;
  // Local copies, since any store of a byte might otherwise have changed them.
  const Loop<4> along = p.inner;
  const Function function = p.function;
  const Type types[3] = {p.types[0], p.types[1], p.types[2]};
  const auto fetch = [&](int i) RUNNEL_INLINE_LAMBDA {
    const bool is_word = types[i] == Type::i32;
    if (along.stride[i] != 0)
      return reinterpret<Wrapping>(is_word ? load_ints<Isa>(at[i])
                                           : load_narrow<Isa>(types[i], at[i]));
    return reinterpret<Wrapping>(splat_int<Isa>(is_word ? read_aligned<int32_t>(at[i])
                                                        : load_narrow<Scalar>(types[i], at[i])));
  };
  for (Index left = along.size; left > 0; left -= lanes<Isa>, at = at.moved(along, lanes<Isa>)) {
    Wrapping x = fetch(1);
    if (function != Function::identity) {
      const Wrapping y = fetch(2);
      x = function == Function::add ? x + y : function == Function::subtract ? x - y : x * y;
    }
    store_narrow<Isa>(types[0], at[0], reinterpret<Int>(x),
                      static_cast<int>(lesser<Index>(lanes<Isa>, left)));
  }
}

template <class Isa>
RUNNEL_INLINE void cast_halves(Type result, Byte* to, const Byte* from, Index count) {
  for (Index i = 0; i < count; i += lanes<Isa>) {
    const auto width = static_cast<int>(lesser<Index>(lanes<Isa>, count - i));
    if (result == Type::f16) {
      store_narrow<Isa>(Type::i16, to + 2 * i, to_halves<Isa>(load<Isa>(from + 4 * i)), width);
    } else {
      Isa::store_first(reinterpret_cast<float*>(to) + i, load_halves<Isa>(from + 2 * i), width);
    }
  }
}

template <class Isa, class Params>
Outcome lane_map(const Params& p, Operands operands) {
  for_each_point(p.outer, Cursor<Byte, 4>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
    if (p.function == Function::select) {
      select_byte_row(p, at);
    } else if (p.types[0] == Type::f16 || p.types[1] == Type::f16) {
      cast_halves<Isa>(p.types[0], at[0], at[1], p.inner.size);
    } else {
      map_integers<Isa>(p, at);
    }
  });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
