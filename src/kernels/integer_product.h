// Int8 matrix products, convolutions and pooling, rescaled while the sums are in registers.
#ifndef RUNNEL_KERNELS_INTEGER_PRODUCT_H
#define RUNNEL_KERNELS_INTEGER_PRODUCT_H

#include "integer.h"
#include "product_loops.h"

namespace runnel::kernels {
namespace {

using ByteCursor = OperandCursor<Byte>;

/// A vector of the bias, multiplier or shifts.
template <class Isa, class Params>
RUNNEL_INLINE IntVector<Isa> channel_values(const Params& p, const ByteCursor& at, int operand,
                                            int row, int vector) {
  return load_ints<Isa>(at[operand] + row * p.rows.stride[operand] +
                        vector * sizeof(IntVector<Isa>));
}

template <class Isa, int Rows, int Vectors, class Params>
RUNNEL_INLINE void start_integer_sums(const Params& p, IntVector<Isa> (&sums)[Rows][Vectors],
                                      const ByteCursor& at) {
  for_each_sum<Rows, Vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
    sums[r][v] = channel_values<Isa>(p, at, ProductParams::bias, r, v);
  });
}

template <class Isa, int Rows, int Vectors, class Params>
RUNNEL_INLINE void finish_integer_sums(const Params& p, IntVector<Isa> (&sums)[Rows][Vectors],
                                       const ByteCursor& at, int last_lanes) {
  Byte* const output = at[ProductParams::output];
  const Index stride = p.rows.stride[ProductParams::output];
  const auto put = [&](Type type, int r, int v, IntVector<Isa> x) RUNNEL_INLINE_LAMBDA {
    store_narrow<Isa>(type, output + r * stride + v * lanes<Isa> * bytes_of(type), x,
                      v + 1 < Vectors ? lanes<Isa> : last_lanes);
  };
  if (!p.rescales) {
    return for_each_sum<Rows, Vectors>(
        [&](int r, int v) RUNNEL_INLINE_LAMBDA { put(Type::i32, r, v, sums[r][v]); });
  }
  const int32_t zero_point = p.zero_point;
  const int32_t low = static_cast<int32_t>(p.low) - zero_point;
  const int32_t high = static_cast<int32_t>(p.high) - zero_point;
  const bool varies_by_row = p.rows.stride[IntegerProductParams::multiplier] != 0;
  const bool rounds_once = p.rounds_once;
  Rescaler<Isa> rescale = {};
  for_each_sum<Vectors, Rows>([&](int v, int r) RUNNEL_INLINE_LAMBDA {
    if (r == 0 || __builtin_expect(varies_by_row, 0)) {
      rescale =
          Rescaler<Isa>::of(channel_values<Isa>(p, at, IntegerProductParams::multiplier, r, v),
                            channel_values<Isa>(p, at, IntegerProductParams::shifts, r, v));
    }
    const IntVector<Isa> steps =
        __builtin_expect(rounds_once, 0) ? rescale.rounded_once(sums[r][v]) : rescale(sums[r][v]);
    put(Type::i8, r, v, clamp_ints<Isa>(steps, low, high) + zero_point);
  });
}

template <class Isa, int Vectors>
struct IntegerOuterTile {
  static constexpr int max_rows = Isa::geometry.tile_rows[Vectors];

  template <int Rows, class Params>
  RUNNEL_INLINE static void run(const Params& p, const ByteCursor& at, int last_lanes) {
    IntVector<Isa> sums[Rows][Vectors];
    start_integer_sums<Isa>(p, sums, at);
    for_each_tap(p, at, [&](const Byte* a, const Byte* b) RUNNEL_INLINE_LAMBDA {
      accumulate<Isa, int8_t, Vectors>(
          sums,
          {reinterpret_cast<const int8_t*>(a), p.rows.stride[ProductParams::a],
           p.depth[0].stride[0]},
          {reinterpret_cast<const int8_t*>(b), p.depth[0].stride[1], 0}, p.depth[0].size);
    });
    finish_integer_sums<Isa>(p, sums, at, last_lanes);
  }
};

/// Rows share their weights. For a maximum or minimum, the bias is the starting value.
template <class Isa, int Term>
struct IntegerLanewiseTile {
  static constexpr bool exists =
      Term != static_cast<int>(Reduction::product) && Term != times_scalar;
  static constexpr int max_rows = exists ? Isa::geometry.tile_rows[1] : 0;

  template <int Rows, class Params>
  RUNNEL_INLINE static void run(const Params& p, const ByteCursor& at, int last_lanes) {
    using Int = IntVector<Isa>;
    Int sums[Rows][1];
    start_integer_sums<Isa>(p, sums, at);
    for_each_lanewise_term<Rows>(
        p, at, [](const Byte* a) RUNNEL_INLINE_LAMBDA { return widen_bytes<Isa>(a); },
        [](const Byte* b) RUNNEL_INLINE_LAMBDA {
          return Term == times_vector ? small_factor<Isa>(widen_bytes<Isa>(b)) : Int{};
        },
        [&](int r, Int x, Int factor) RUNNEL_INLINE_LAMBDA {
          Int& sum = sums[r][0];
          if constexpr (Term == times_vector) sum = add_small_product<Isa>(sum, x, factor);
          if constexpr (Term == static_cast<int>(Reduction::sum)) sum += x;
          if constexpr (Term == static_cast<int>(Reduction::max)) sum = sum > x ? sum : x;
          if constexpr (Term == static_cast<int>(Reduction::min)) sum = sum < x ? sum : x;
        });
    finish_integer_sums<Isa>(p, sums, at, last_lanes);
  }
};

template <class Isa>
struct IntegerTiles {
  using Unit = Byte;
  static constexpr auto last_form = ProductForm::lanewise;
  template <int Vectors>
  using Outer = IntegerOuterTile<Isa, Vectors>;
  template <int Term>
  using Lanewise = IntegerLanewiseTile<Isa, Term>;
};

template <class Isa, class Params>
Outcome integer_product(const Params& p, Operands operands) {
  run_product<Isa, IntegerTiles<Isa>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
