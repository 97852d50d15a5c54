// Matrix products, convolutions, pooling and reductions, as tiles of sums over strided operands.
#ifndef RUNNEL_KERNELS_PRODUCT_H
#define RUNNEL_KERNELS_PRODUCT_H

#include "product_loops.h"
#include "simd/scalar.h"
#include "tile.h"

namespace runnel::kernels {
namespace {

using ProductCursor = OperandCursor<float>;

/// Calls body(sum, value) for each sum of a tile, with an operand's value at the same place.
template <class Isa, int Rows, int Vectors, class Params, class Body>
RUNNEL_INLINE void with_operand(const Params& p, Vector<Isa> (&sums)[Rows][Vectors],
                                const ProductCursor& at, int operand, Body body) {
  const float* values = at[operand];
  const Index stride = p.rows.stride[operand];
  if (p.shared_by_lanes[operand]) {
    for_each_sum<Rows, Vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
      body(sums[r][v], splat<Isa>(values[r * stride]));
    });
  } else {
    for_each_sum<Rows, Vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
      body(sums[r][v], load<Isa>(values + r * stride + v * lanes<Isa>));
    });
  }
}

template <class Isa, int Rows, int Vectors, class Params>
RUNNEL_INLINE void start_sums(const Params& p, Vector<Isa> (&sums)[Rows][Vectors],
                              const ProductCursor& at, float identity) {
  if (p.has_bias) {
    with_operand<Isa>(p, sums, at, ProductParams::bias,
                      [](auto& sum, auto bias) RUNNEL_INLINE_LAMBDA { sum = bias; });
  } else {
    for_each_sum<Rows, Vectors>([&](int r, int v)
                                    RUNNEL_INLINE_LAMBDA { sums[r][v] = splat<Isa>(identity); });
  }
}

template <class Isa, int Rows, int Vectors, class Params>
RUNNEL_INLINE void finish_sums(const Params& p, Vector<Isa> (&sums)[Rows][Vectors],
                               const ProductCursor& at, int last_lanes) {
  if (p.has_residual) {
    with_operand<Isa>(p, sums, at, ProductParams::residual,
                      [](auto& sum, auto residual) RUNNEL_INLINE_LAMBDA { sum += residual; });
  }
  if (p.has_slope) {
    with_operand<Isa>(p, sums, at, ProductParams::slope,
                      [](auto& sum, auto slope)
                          RUNNEL_INLINE_LAMBDA { sum = leaky<Isa>(sum, slope); });
  }
  if (p.has_clamp) {
    for_each_sum<Rows, Vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
      sums[r][v] = clamp<Isa>(sums[r][v], p.low, p.high);
    });
  }
  float* output = at[ProductParams::output];
  const Index stride = p.rows.stride[ProductParams::output];
  for_each_sum<Rows, Vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
    float* to = output + r * stride + v * lanes<Isa>;
    v + 1 < Vectors ? store<Isa>(to, sums[r][v]) : Isa::store_first(to, sums[r][v], last_lanes);
  });
}

template <class Isa, int Vectors>
struct OuterTile {
  static constexpr int max_rows = Isa::geometry.tile_rows[Vectors];

  template <int Rows, class Params>
  RUNNEL_INLINE static void run(const Params& p, const ProductCursor& at, int last_lanes) {
    Vector<Isa> sums[Rows][Vectors];
    start_sums<Isa>(p, sums, at, 0);
    for_each_tap(p, at, [&](const float* a, const float* b) RUNNEL_INLINE_LAMBDA {
      accumulate<Isa, float, Vectors>(sums,
                                      {a, p.rows.stride[ProductParams::a], p.depth[0].stride[0]},
                                      {b, p.depth[0].stride[1], 0}, p.depth[0].size);
    });
    finish_sums<Isa>(p, sums, at, last_lanes);
  }
};

template <class Isa, int Term>
struct Terms {
  static constexpr auto reduction = Term < times_vector ? Reduction{Term} : Reduction::sum;
  static constexpr float identity = identity_of(reduction);

  RUNNEL_INLINE static Vector<Isa> factor(const float* b) {
    if constexpr (Term == times_vector) return load<Isa>(b);
    if constexpr (Term == times_scalar) return splat<Isa>(*b);
    return splat<Isa>(0);
  }
  RUNNEL_INLINE static Vector<Isa> add(Vector<Isa> sum, Vector<Isa> a, Vector<Isa> factor) {
    if constexpr (Term < times_vector) return combine<Isa, reduction>(sum, a);
    return Isa::fma(a, factor, sum);
  }
};

template <class Isa, int Term>
struct LanewiseTile : Terms<Isa, Term> {
  static constexpr int max_rows = Isa::geometry.tile_rows[1];

  template <int Rows, class Params>
  RUNNEL_INLINE static void run(const Params& p, const ProductCursor& at, int last_lanes) {
    Vector<Isa> sums[Rows][1];
    start_sums<Isa>(p, sums, at, LanewiseTile::identity);
    const auto add = [&](int r, Vector<Isa> a, Vector<Isa> factor) RUNNEL_INLINE_LAMBDA {
      sums[r][0] = LanewiseTile::add(sums[r][0], a, factor);
    };
    const Index b_stride = p.rows.stride[ProductParams::b];
    if (Term < times_vector || b_stride == 0) {
      for_each_lanewise_term<Rows>(
          p, at, [](const float* a) RUNNEL_INLINE_LAMBDA { return load<Isa>(a); },
          [](const float* b) RUNNEL_INLINE_LAMBDA { return LanewiseTile::factor(b); }, add);
    } else {
      for_each_tap(p, at, [&](const float* a, const float* b) RUNNEL_INLINE_LAMBDA {
        for (Index k = p.depth[0].size; k > 0;
             --k, a += p.depth[0].stride[0], b += p.depth[0].stride[1]) {
          for_each_sum<Rows, 1>([&](int r, int) RUNNEL_INLINE_LAMBDA {
            add(r, load<Isa>(a + r * p.rows.stride[ProductParams::a]),
                LanewiseTile::factor(b + r * b_stride));
          });
        }
      });
    }
    finish_sums<Isa>(p, sums, at, last_lanes);
  }
};

template <class Isa, int Term>
struct InnerTile : Terms<Isa, Term> {
  static constexpr int max_rows = max_inner_rows;

  template <int Rows, class Params>
  RUNNEL_INLINE static void run(const Params& p, const ProductCursor& at, int /*last_lanes*/) {
    Vector<Isa> partial[Rows];
    for_each_sum<Rows, 1>(
        [&](int r, int) RUNNEL_INLINE_LAMBDA { partial[r] = splat<Isa>(InnerTile::identity); });
    const Index length = p.depth[0].size;
    for_each_tap(p, at, [&](const float* a, const float* b) RUNNEL_INLINE_LAMBDA {
      const auto with_term = [&](int r, Index k) RUNNEL_INLINE_LAMBDA {
        const float* factors = p.has_b ? b + r * p.rows.stride[ProductParams::b] + k : b;
        return InnerTile::add(partial[r], load<Isa>(a + r * p.rows.stride[ProductParams::a] + k),
                              InnerTile::factor(factors));
      };
      Index k = 0;
      for (; k + lanes<Isa> <= length; k += lanes<Isa>) {
        for_each_sum<Rows, 1>([&](int r, int)
                                  RUNNEL_INLINE_LAMBDA { partial[r] = with_term(r, k); });
      }
      if (k == length) return;
      for_each_sum<Rows, 1>([&](int r, int) RUNNEL_INLINE_LAMBDA {
        partial[r] = keep_first<Isa>(with_term(r, k), length - k, partial[r]);
      });
    });
    float sums[Rows][1];
    start_sums<Scalar>(p, sums, at, 0);
    for_each_sum<Rows, 1>([&](int r, int) RUNNEL_INLINE_LAMBDA {
      sums[r][0] += first_lane<Isa>(combine_lanes<Isa, InnerTile::reduction>(partial[r]));
    });
    finish_sums<Scalar>(p, sums, at, 1);
  }
};

template <class Isa>
struct FloatTiles {
  using Unit = float;
  static constexpr auto last_form = ProductForm::inner;
  template <int Vectors>
  using Outer = OuterTile<Isa, Vectors>;
  template <int Term>
  using Lanewise = LanewiseTile<Isa, Term>;
  template <int Term>
  using Inner = InnerTile<Isa, Term>;
};

template <class Isa, class Params>
Outcome product(const Params& p, Operands operands) {
  run_product<Isa, FloatTiles<Isa>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
