// Elementwise arithmetic, tables and softmax on quantised tensors.
#ifndef RUNNEL_KERNELS_INTEGER_MAP_H
#define RUNNEL_KERNELS_INTEGER_MAP_H

#include "integer.h"
#include "simd/scalar.h"

namespace runnel::kernels {
namespace {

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
  }
  for (; i < count; ++i) to[i] = table[from[i * stride]];
}

template <class Isa, IntegerMapParams::Kind Which, class Params>
RUNNEL_INLINE void integer_map_rows(const Params& p, Operands operands) {
  using Kind = IntegerMapParams::Kind;
  using Int = IntVector<Isa>;
  // Local copies, since any store of a byte might otherwise have changed them.
  const Loop<3> along = p.lanes;
  const Type types[3] = {p.types[0], p.types[1], p.types[2]};
  const int32_t zero_points[3] = {p.zero_points[0], p.zero_points[1], p.zero_points[2]};
  const Rescaler<Isa> rescale[3] = {Rescaler<Isa>::of(p.rescales[0]),
                                    Rescaler<Isa>::of(p.rescales[1]),
                                    Rescaler<Isa>::of(p.rescales[2])};
  const int32_t low = p.low - zero_points[0];
  const int32_t high = p.high - zero_points[0];

  for_each_point(p.outer, Cursor<Byte, 3>::of(operands), [&](auto at) RUNNEL_INLINE_LAMBDA {
    if constexpr (Which == Kind::look_up) {
      return look_up_bytes<Isa>(at[0], at[1], along.stride[1], at[2], along.size);
    }
    const auto centred = [&](int operand) RUNNEL_INLINE_LAMBDA {
      const Int x = along.stride[operand] == 0
                        ? splat_int<Isa>(load_narrow<Scalar>(types[operand], at[operand]))
                        : load_narrow<Isa>(types[operand], at[operand]);
      return x - zero_points[operand];
    };
    for (Index left = along.size; left > 0; left -= lanes<Isa>, at = at.moved(along, lanes<Isa>)) {
      Int x = centred(1);
      if constexpr (Which == Kind::add) x = rescale[1](x) + rescale[2](centred(2));
      if constexpr (Which == Kind::subtract) x = rescale[1](x) - rescale[2](centred(2));
      if constexpr (Which == Kind::multiply) x = x * centred(2);
      store_narrow<Isa>(types[0], at[0], clamp_ints<Isa>(rescale[0](x), low, high) + zero_points[0],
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

template <class Isa, class Params>
Outcome integer_softmax(const Params& p, Operands operands) {
  constexpr int share_bits = IntegerSoftmaxParams::power_bits + IntegerSoftmaxParams::step_bits;
  const Index length = p.length;
  for_each_point(p.rows, Cursor<int8_t, 3>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
    const int8_t* x = at[IntegerSoftmaxParams::input];
    int8_t peak = x[0];
    for (Index i = 1; i < length; ++i) peak = x[i] > peak ? x[i] : peak;
    const auto power = [&](Index i) RUNNEL_INLINE_LAMBDA {
      return read<uint32_t>(at[IntegerSoftmaxParams::powers] + (peak - x[i]) * sizeof(uint32_t));
    };
    uint64_t total = 0;
    for (Index i = 0; i < length; ++i) total += power(i);
    const uint64_t share = (uint64_t{p.steps_in_one} << IntegerSoftmaxParams::power_bits) / total;
    for (Index i = 0; i < length; ++i) {
      const auto steps =
          static_cast<int32_t>((power(i) * share + (uint64_t{1} << share_bits >> 1)) >> share_bits);
      at[IntegerSoftmaxParams::output][i] =
          static_cast<int8_t>(lesser<int32_t>(steps + p.zero_point, INT8_MAX));
    }
  });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
