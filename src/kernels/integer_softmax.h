// Softmax along rows of int8.
#ifndef RUNNEL_KERNELS_INTEGER_SOFTMAX_H
#define RUNNEL_KERNELS_INTEGER_SOFTMAX_H

#include "integer.h"
#include "simd/scalar.h"

namespace runnel::kernels {
namespace {

template <class Isa, class Params>
RUNNEL_INLINE void integer_softmax_rows(const Params& p, Operands operands) {
  using Int = IntVector<Isa>;
  using Layout = IntegerSoftmaxParams;
  // So many powers, of so many fraction bits, add up to less than 2^31.
  constexpr Index block = 256;
  constexpr int summed_bits = 22;
  const Index length = p.length;
  for_each_point(p.rows, Cursor<Byte, 3>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
    const auto input = [x = at[Layout::input]](Index i)
                           RUNNEL_INLINE_LAMBDA { return widen_bytes<Isa>(x + i); };
    const Int peak =
        join_terms<Isa>(0, length, splat_int<Isa>(INT8_MIN), input,
                        [](Int a, Int b) RUNNEL_INLINE_LAMBDA { return a > b ? a : b; });
    const auto* tables = reinterpret_cast<const int32_t*>(at[Layout::powers]);
    const auto power = [&](Index i) RUNNEL_INLINE_LAMBDA {
      const Int below = peak - input(i);
      return multiply_high<Isa>(look_up<Isa>(tables, below >> 4 & 15),
                                look_up<Isa>(tables + Layout::table_size, below & 15));
    };
    uint64_t total = 0;
    for (Index first = 0; first < length; first += block) {
      total += first_lane<Isa>(join_terms<Isa>(
          first, lesser(length, first + block), Int{},
          [&](Index i) RUNNEL_INLINE_LAMBDA { return ((power(i) >> (30 - summed_bits)) + 1) >> 1; },
          [](Int a, Int b) RUNNEL_INLINE_LAMBDA { return a + b; }));
    }
    // Two fraction bits go, so that it fits an int32 with room to round.
    const Int share = splat_int<Isa>(
        static_cast<int32_t>((uint64_t{p.steps_in_one} << (summed_bits - 2)) / total));
    for (Index i = 0; i < length; i += lanes<Isa>) {
      const Int steps =
          shift_right_rounding(multiply_high<Isa>(power(i), share), Layout::step_bits - 2);
      store_saturated<Isa>(at[Layout::output] + i, steps + p.zero_point,
                           static_cast<int>(lesser<Index>(lanes<Isa>, length - i)));
    }
  });
}

template <class Isa, class Params>
Outcome integer_softmax(const Params& p, Operands operands) {
  // In a shorter row, joining the lanes costs more than they save.
  constexpr Index least_for_vectors = 4;
  if (lanes<Isa> == 1 || p.length < least_for_vectors) {
    integer_softmax_rows<Scalar>(p, operands);
  } else {
    integer_softmax_rows<Isa>(p, operands);
  }
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
