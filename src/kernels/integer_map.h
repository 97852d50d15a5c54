// Elementwise arithmetic and tables on quantised tensors.
#ifndef RUNNEL_KERNELS_INTEGER_MAP_H
#define RUNNEL_KERNELS_INTEGER_MAP_H

#ifdef __aarch64__
#include <arm_neon.h>
#endif

#include "integer.h"
#include "simd/scalar.h"

namespace runnel::kernels {
namespace {

#ifdef __aarch64__
/// Returns how many it has done. Each instruction covers a quarter of the table, and leaves alone
/// the lanes whose index is outside it.
RUNNEL_INLINE Index look_up_sixteens(Byte* to, const Byte* from, const Byte* table, Index count) {
  const uint8x16x4_t quarters[4] = {vld1q_u8_x4(table), vld1q_u8_x4(table + 64),
                                    vld1q_u8_x4(table + 128), vld1q_u8_x4(table + 192)};
  Index i = 0;
  for (; i + 16 <= count; i += 16) {
    uint8x16_t index = vld1q_u8(from + i), found = index;
    RUNNEL_UNROLL
    for (int quarter = 0; quarter < 4; ++quarter, index -= 64)
      found = vqtbx4q_u8(found, quarters[quarter], index);
    vst1q_u8(to + i, found);
  }
  return i;
}
#endif

template <class Isa>
RUNNEL_INLINE void look_up_bytes(Byte* to, const Byte* from, Index stride, const Byte* table,
                                 Index count) {
  Index i = 0;
  // Four look-ups among 16 words cover the table, which beats single loads only on wide vectors.
  if constexpr (lanes<Isa> >= 16) {
    for (; stride == 1 && i + lanes<Isa> <= count; i += lanes<Isa>) {
      const IntVector<Isa> index = widen_bytes<Isa>(from + i);
      const auto quarter = [&](int which) RUNNEL_INLINE_LAMBDA {
        return Isa::look_up(reinterpret_cast<const int32_t*>(table) + 16 * which, index >> 2 & 15);
      };
      const auto is_odd_quarter = (index & 64) != 0;
      const IntVector<Isa> word = index < 0 ? (is_odd_quarter ? quarter(3) : quarter(2))
                                            : (is_odd_quarter ? quarter(1) : quarter(0));
      Isa::store_first_bytes(to + i, word >> ((index & 3) << 3), lanes<Isa>);
    }
  } else if constexpr (lanes<Isa> == 8) {
    constexpr Index bytes = sizeof(IntVector<Isa>);
    for (; stride == 1 && i + bytes <= count; i += bytes)
      write(to + i, Isa::look_up_bytes(table, read<IntVector<Isa>>(from + i)));
  }

#ifdef __aarch64__
  if constexpr (lanes<Isa> == 4) i = stride == 1 ? look_up_sixteens(to, from, table, count) : 0;
#endif
  for (; i < count; ++i) to[i] = table[from[i * stride]];
}

/// Every kind that has arithmetic of its own, before the result is clamped.
template <class Isa>
struct IntegerArithmetic {
  using Kind = IntegerMapParams::Kind;
  using Int = IntVector<Isa>;
  Rescaler<Isa> of_result, of_a, of_b;
  int32_t a_zero, b_zero;
  IntegerMapParams::Linear linear;

  template <class Params>
  RUNNEL_INLINE static IntegerArithmetic of(const Params& p) {
    return {Rescaler<Isa>::of(p.rescales[0], p.zero_points[0]),
            Rescaler<Isa>::of(p.rescales[1]),
            Rescaler<Isa>::of(p.rescales[2]),
            p.zero_points[1],
            p.zero_points[2],
            p.linear};
  }
  RUNNEL_INLINE Int operator()(Kind kind, Int a, Int b) const {
    switch (kind) {
      case Kind::linear:
        return (a * linear.of_a + b * linear.of_b + linear.constant) >> linear.shift;
      case Kind::add: return of_result(of_a(a - a_zero) + of_b(b - b_zero));
      case Kind::subtract: return of_result(of_a(a - a_zero) - of_b(b - b_zero));
      case Kind::multiply: return of_result((a - a_zero) * (b - b_zero));
      default: return of_result(a - a_zero);
    }
  }
};

template <class Isa, IntegerMapParams::Kind Which, class Params>
RUNNEL_INLINE void integer_map_rows(const Params& p, Operands operands) {
  using Kind = IntegerMapParams::Kind;
  using Int = IntVector<Isa>;
  // Local copies, since any store of a byte might otherwise have changed them.
  const Loop<3> along = p.lanes;
  const Type types[3] = {p.types[0], p.types[1], p.types[2]};
  const auto arithmetic = IntegerArithmetic<Isa>::of(p);
  const int32_t low = p.low, high = p.high;
  const bool is_plain = types[0] == Type::i8 && types[1] == Type::i8 && types[2] == Type::i8 &&
                        along.stride[1] == 1 && along.stride[2] == 1 && low == INT8_MIN &&
                        high == INT8_MAX;

  for_each_point(p.outer, Cursor<Byte, 3>::of(operands), [&](auto at) RUNNEL_INLINE_LAMBDA {
    if constexpr (Which == Kind::look_up) {
      return look_up_bytes<Isa>(at[0], at[1], along.stride[1], at[2], along.size);
    }
    Index left = along.size;
    for (; is_plain && left >= lanes<Isa>; left -= lanes<Isa>, at = at.moved(along, lanes<Isa>)) {
      store_saturated<Isa>(
          at[0], arithmetic(Which, widen_bytes<Isa>(at[1]), widen_bytes<Isa>(at[2])), lanes<Isa>);
    }
    const auto fetch = [&](int operand) RUNNEL_INLINE_LAMBDA {
      return along.stride[operand] == 0
                 ? splat_int<Isa>(load_narrow<Scalar>(types[operand], at[operand]))
                 : load_narrow<Isa>(types[operand], at[operand]);
    };
    const bool reads_b =
        Which != Kind::convert && (Which != Kind::linear || arithmetic.linear.of_b != 0);
    for (; left > 0; left -= lanes<Isa>, at = at.moved(along, lanes<Isa>)) {
      const Int x = arithmetic(Which, fetch(1), reads_b ? fetch(2) : Int{});
      store_narrow<Isa>(types[0], at[0], clamp_ints<Isa>(x, low, high),
                        static_cast<int>(lesser<Index>(lanes<Isa>, left)));
    }
  });
}

template <class Isa, class Params>
Outcome integer_map(const Params& p, Operands operands) {
  specialise<0, static_cast<int>(IntegerMapParams::Kind::look_up)>(
      p, [](const auto& q) { return q.kind; },
      [&](auto kind) RUNNEL_INLINE_LAMBDA {
        integer_map_rows<Isa, IntegerMapParams::Kind{kind.value}>(p, operands);
      });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
