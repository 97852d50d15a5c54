// The outer form of a product with narrow weights. A map follows it for the weights' scales, so it
// needs no epilogue, and its tiles stay small.
#ifndef RUNNEL_KERNELS_NARROW_PRODUCT_H
#define RUNNEL_KERNELS_NARROW_PRODUCT_H

#include "narrow.h"
#include "product_loops.h"

namespace runnel::kernels {
namespace {

template <class Isa, class Weight, int Vectors>
struct NarrowTile {
  static constexpr int max_rows = Isa::geometry.tile_rows[Vectors];

  template <int Rows, class Params>
  RUNNEL_INLINE static void run(const Params& p, const OperandCursor<Byte>& at, int last_lanes) {
    constexpr Index float_bytes = sizeof(float), weight_bytes = sizeof(Weight);
    Vector<Isa> sums[Rows][Vectors];
    for_each_sum<Rows, Vectors>([&](int r, int v)
                                    RUNNEL_INLINE_LAMBDA { sums[r][v] = splat<Isa>(0); });
    for_each_tap(p, at, [&](const Byte* a, const Byte* b) RUNNEL_INLINE_LAMBDA {
      accumulate<Isa, Weight, Vectors>(
          sums,
          ScalarRows<float>{reinterpret_cast<const float*>(a),
                            p.rows.stride[ProductParams::a] / float_bytes,
                            p.depth[0].stride[0] / float_bytes},
          {reinterpret_cast<const Weight*>(b), p.depth[0].stride[1] / weight_bytes, 0},
          p.depth[0].size);
    });
    Byte* const output = at[ProductParams::output];
    const Index stride = p.rows.stride[ProductParams::output];
    for_each_sum<Rows, Vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
      float* to = reinterpret_cast<float*>(output + r * stride) + v * lanes<Isa>;
      v + 1 < Vectors ? store<Isa>(to, sums[r][v]) : Isa::store_first(to, sums[r][v], last_lanes);
    });
  }
};

template <class Isa, class Weight>
struct NarrowTiles {
  using Unit = Byte;
  static constexpr auto last_form = ProductForm::outer;
  template <int Vectors>
  using Outer = NarrowTile<Isa, Weight, Vectors>;
};

template <class Isa, class Params>
Outcome product_f16(const Params& p, Operands operands) {
  run_product<Isa, NarrowTiles<Isa, HalfWeight>>(p, operands);
  return Outcome::ok;
}

template <class Isa, class Params>
Outcome product_int8(const Params& p, Operands operands) {
  run_product<Isa, NarrowTiles<Isa, ByteWeight>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
