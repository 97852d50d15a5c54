// The loops around the tiles of a product, for floats and integers alike.
#ifndef RUNNEL_KERNELS_PRODUCT_LOOPS_H
#define RUNNEL_KERNELS_PRODUCT_LOOPS_H

#include "params/product.h"
#include "vector.h"

namespace runnel::kernels {
namespace {

template <class T>
using OperandCursor = Cursor<T, ProductParams::operand_count>;

/// What a lanewise or inner tile does with each vector of a: a Reduction, or one of these.
constexpr int times_vector = 4;
constexpr int times_scalar = 5;

template <class Params>
constexpr int term_of(const Params& p) {
  if (!p.has_b) return static_cast<int>(p.reduction);
  return p.form == ProductForm::lanewise && p.shared_by_lanes[ProductParams::b] ? times_scalar
                                                                                : times_vector;
}

/// Calls body(a, b) at the start of each run of the innermost depth loop.
template <class Params, class T, class Body>
RUNNEL_INLINE void for_each_tap(const Params& p, const OperandCursor<T>& at, Body body) {
  Cursor<const T, 2> plane = {{at[ProductParams::a], at[ProductParams::b]}};
  Index planes = p.depth[2].size;
  do {
    Cursor<const T, 2> tap = plane;
    Index taps = p.depth[1].size;
    do {
      body(tap[0], tap[1]);
      tap = tap.moved(p.depth[1], 1);
    } while (--taps > 0);
    plane = plane.moved(p.depth[2], 1);
  } while (--planes > 0);
}

/// The terms of a lanewise tile whose rows share b: body(row, a's vector, factor), where load(a)
/// and factor(b) read them.
template <int Rows, class Params, class T, class Load, class Factor, class Body>
RUNNEL_INLINE void for_each_lanewise_term(const Params& p, const OperandCursor<T>& at, Load load,
                                          Factor factor, Body body) {
  const Index row_stride = p.rows.stride[ProductParams::a];
  const Loop<2> depth = p.depth[0];
  if (Rows == 1 || depth.stride[0] != row_stride) {
    return for_each_tap(p, at, [&](const T* a, const T* b) RUNNEL_INLINE_LAMBDA {
      for (Index k = depth.size; k > 0; --k, a += depth.stride[0], b += depth.stride[1]) {
        const auto shared = factor(b);
        RUNNEL_UNROLL
        for (int r = 0; r < Rows; ++r) body(r, load(a + r * row_stride), shared);
      }
    });
  }
  // Each row's next tap is the next row's current one, so the vectors slide through registers.
  for_each_tap(p, at, [&](const T* a, const T* b) RUNNEL_INLINE_LAMBDA {
    decltype(load(a)) window[Rows];
    RUNNEL_UNROLL
    for (int r = 0; r + 1 < Rows; ++r, a += row_stride) window[r] = load(a);
    for (Index k = depth.size; k > 0; --k, a += row_stride, b += depth.stride[1]) {
      const auto shared = factor(b);
      window[Rows - 1] = load(a);
      RUNNEL_UNROLL
      for (int r = 0; r < Rows; ++r) {
        body(r, window[r], shared);
        if (r > 0) window[r - 1] = window[r];
      }
    }
  });
}

/// Out of line, so that each tile has the registers to itself.
template <class Tile, int Rows, class Params, class At>
RUNNEL_OUT_OF_LINE void run_tiles(const Params& p, const At& panel, Index first_row, Index end_row,
                                  int last_lanes) {
  for (Index line = 0; line < p.lines.size; ++line) {
    At at = panel.moved(p.lines, line).moved(p.rows, first_row);
    for (Index row = first_row; row < end_row; row += Rows, at = at.moved(p.rows, Rows)) {
      Tile::template run<Rows>(p, at, last_lanes);
    }
  }
}

template <class Tile, class Params, class At>
RUNNEL_INLINE void run_panel(const Params& p, const At& panel, int last_lanes) {
  specialise<1, Tile::max_rows>(
      p, [](const auto& q) { return q.tile_rows; },
      [&](auto rows) RUNNEL_INLINE_LAMBDA {
        run_tiles<Tile, rows.value>(p, panel, 0, p.rows.size - p.last_rows, last_lanes);
      });
  specialise<1, Tile::max_rows - 1>(
      p, [](const auto& q) { return q.last_rows; },
      [&](auto rows) RUNNEL_INLINE_LAMBDA {
        run_tiles<Tile, rows.value>(p, panel, p.rows.size - rows.value, p.rows.size, last_lanes);
      });
}

/// The rare reductions make do with two heights of tile, in a quarter of the code.
template <class Tile, int Term, class Params, class At>
RUNNEL_INLINE void run_term(const Params& p, const At& panel, int last_lanes) {
  constexpr bool is_rare =
      Term == static_cast<int>(Reduction::min) || Term == static_cast<int>(Reduction::product);
  constexpr int height = lesser(4, Tile::max_rows);
  if constexpr (is_fixed<Params> || !is_rare || height == 0) {
    run_panel<Tile>(p, panel, last_lanes);
  } else {
    const Index whole = p.rows.size / height * height;
    if (whole > 0) run_tiles<Tile, height>(p, panel, 0, whole, last_lanes);
    if (whole < p.rows.size) run_tiles<Tile, 1>(p, panel, whole, p.rows.size, last_lanes);
  }
}

template <class Isa, class Tiles, ProductForm Form, class Params, class At>
RUNNEL_INLINE void run_panels(const Params& p, const At& first) {
  const Index last = p.panels.size - 1;
  const int last_lanes = (p.last_columns - 1) % lanes<Isa> + 1;
  if constexpr (Form == ProductForm::outer) {
    const auto run = [&](auto width_of, Index begin, Index end, int count) RUNNEL_INLINE_LAMBDA {
      specialise<1, max_tile_vectors>(p, width_of, [&](auto vectors) RUNNEL_INLINE_LAMBDA {
        for (Index panel = begin; panel < end; ++panel)
          run_panel<typename Tiles::template Outer<vectors.value>>(p, first.moved(p.panels, panel),
                                                                   count);
      });
    };
    const auto whole_width = [](const auto& q) { return q.panels.size > 1 ? q.panel_vectors : 0; };
    const auto last_width = [](const auto& q) { return divide_up(q.last_columns, lanes<Isa>); };
    if constexpr (is_fixed<Params>) {
      run(whole_width, 0, last, lanes<Isa>);
      run(last_width, last, last + 1, last_lanes);
    } else {
      // One copy of the choice among the tiles serves every panel.
      for (Index panel = 0; panel <= last; ++panel) {
        run([&](const auto& q) { return panel < last ? whole_width(q) : last_width(q); }, panel,
            panel + 1, panel < last ? lanes<Isa> : last_lanes);
      }
    }
  } else {
    specialise<0, Form == ProductForm::inner ? times_vector : times_scalar>(
        p, [](const auto& q) { return term_of(q); },
        [&](auto term) RUNNEL_INLINE_LAMBDA {
          if constexpr (Form == ProductForm::inner) {
            run_term<typename Tiles::template Inner<term.value>, term.value>(p, first, 1);
          } else {
            for (Index panel = 0; panel <= last; ++panel) {
              run_term<typename Tiles::template Lanewise<term.value>, term.value>(
                  p, first.moved(p.panels, panel), panel < last ? lanes<Isa> : last_lanes);
            }
          }
        });
  }
}

/// `Tiles` names the tile of each form, and the unit of the strides.
template <class Isa, class Tiles, class Params>
RUNNEL_INLINE void run_product(const Params& p, Operands operands) {
  for_each_point(p.batch, OperandCursor<typename Tiles::Unit>::of(operands),
                 [&](const auto& at) RUNNEL_INLINE_LAMBDA {
                   specialise<0, static_cast<int>(Tiles::last_form)>(
                       p, [](const auto& q) { return q.form; },
                       [&](auto form) RUNNEL_INLINE_LAMBDA {
                         run_panels<Isa, Tiles, ProductForm{form.value}>(p, at);
                       });
                 });
}

}  // namespace
}  // namespace runnel::kernels

#endif
