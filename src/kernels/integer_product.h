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

template <class Isa, class Params>
RUNNEL_INLINE Rescaler<Isa> rescaler_for(const Params& p, const ByteCursor& at, int row, int vector,
                                         int32_t zero_point) {
  return Rescaler<Isa>::of(
      channel_values<Isa>(p, at, IntegerProductParams::multiplier, row, vector),
      channel_values<Isa>(p, at, IntegerProductParams::shifts, row, vector), zero_point);
}

/// A tile's sums, a column of vectors after another.
template <class Isa>
struct TileSums {
  const IntVector<Isa>* sums;
  int rows, vectors, last_lanes;
};

/// steps(rescale, sum) gives an output before it is clamped.
template <class Isa, class Params, class Steps>
RUNNEL_INLINE void store_rescaled(const Params& p, const ByteCursor& at, TileSums<Isa> tile,
                                  Steps steps) {
  // Local copies, since any store of a byte might otherwise have changed them.
  const Index stride = p.rows.stride[ProductParams::output];
  const auto low = static_cast<int32_t>(p.low), high = static_cast<int32_t>(p.high);
  const bool clamps = low > INT8_MIN || high < INT8_MAX;
  const int rows_alike = p.rows.stride[IntegerProductParams::multiplier] == 0 ? tile.rows : 1;
  for (int v = 0; v < tile.vectors; ++v) {
    const int count = v + 1 < tile.vectors ? lanes<Isa> : tile.last_lanes;
    Byte* to = at[ProductParams::output] + v * lanes<Isa>;
    for (int r = 0; r < tile.rows; r += rows_alike) {
      const auto rescale = rescaler_for<Isa>(p, at, r, v, p.zero_point);
      for (int left = rows_alike; left > 0; --left, to += stride) {
        const IntVector<Isa> x = steps(rescale, *tile.sums++);
        clamps ? store_narrow<Isa>(Type::i8, to, clamp_ints<Isa>(x, low, high), count)
               : store_saturated<Isa>(to, x, count);
      }
    }
  }
}

/// One copy serves every shape of tile. Passing the sums through memory costs nothing beside this.
template <class Isa, class Params>
RUNNEL_OUT_OF_LINE void store_integer_sums(const Params& p, const ByteCursor& at,
                                           TileSums<Isa> tile) {
  using Int = IntVector<Isa>;
  if (!p.rescales) {
    for (int v = 0; v < tile.vectors; ++v) {
      for (int r = 0; r < tile.rows; ++r) {
        store_narrow<Isa>(
            Type::i32,
            at[ProductParams::output] + r * p.rows.stride[ProductParams::output] + v * sizeof(Int),
            *tile.sums++, v + 1 < tile.vectors ? lanes<Isa> : tile.last_lanes);
      }
    }
  } else if (p.rounds_once) {
    store_rescaled(p, at, tile, [](const auto& rescale, Int x) RUNNEL_INLINE_LAMBDA {
      return rescale.rounded_once(x);
    });
  } else if (p.low >= static_cast<float>(p.zero_point)) {
    store_rescaled(p, at, tile, [](const auto& rescale, Int x) RUNNEL_INLINE_LAMBDA {
      return rescale.if_positive(x);
    });
  } else {
    store_rescaled(p, at, tile,
                   [](const auto& rescale, Int x) RUNNEL_INLINE_LAMBDA { return rescale(x); });
  }
}

template <class Isa, int Rows, int Vectors, class Params>
RUNNEL_INLINE void finish_integer_sums(const Params& p, IntVector<Isa> (&sums)[Rows][Vectors],
                                       const ByteCursor& at, int last_lanes) {
  // Where products are this cheap, the commonest case is worth a copy in each tile: a ReLU that
  // takes the whole range.
  if constexpr (has_byte_products<Isa>) {
    if (p.rescales && !p.rounds_once && p.zero_point == INT8_MIN && p.low == INT8_MIN &&
        p.high == INT8_MAX && p.rows.stride[IntegerProductParams::multiplier] == 0) {
      Byte* const output = at[ProductParams::output];
      const Index stride = p.rows.stride[ProductParams::output];
      RUNNEL_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto rescale = rescaler_for<Isa>(p, at, 0, v, INT8_MIN);
        RUNNEL_UNROLL
        for (int r = 0; r < Rows; ++r) {
          store_saturated<Isa>(output + r * stride + v * lanes<Isa>,
                               rescale.if_positive(sums[r][v]),
                               v + 1 < Vectors ? lanes<Isa> : last_lanes);
        }
      }
      return;
    }
  }
  IntVector<Isa> columns[Vectors * Rows];
  for_each_sum<Rows, Vectors>([&](int r, int v)
                                  RUNNEL_INLINE_LAMBDA { columns[v * Rows + r] = sums[r][v]; });
  store_integer_sums<Isa>(p, at, {columns, Rows, Vectors, last_lanes});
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
