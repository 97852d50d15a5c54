// Dense layers and convolutions with sparse weights. They begin and end as dense products do.
#ifndef RUNNEL_KERNELS_SPARSE_PRODUCT_H
#define RUNNEL_KERNELS_SPARSE_PRODUCT_H

#include "integer_product.h"
#include "params/sparse_product.h"
#include "product.h"
#include "sparse.h"

namespace runnel::kernels {
namespace {

/// `Unit` is that of the strides: float for floats, and Byte for integers.
template <class Isa, class Unit, class Params>
struct ProductStage {
  static constexpr int gates = 1;
  static constexpr bool finishes_apart = false;
  static constexpr bool is_float = sizeof(Unit) == sizeof(float);
  const Params& p;
  OperandCursor<Unit> first;

  RUNNEL_INLINE auto at(Index row, Index panel) const {
    return first.moved(p.rows, row).moved(p.panels, panel);
  }
  RUNNEL_INLINE auto start(Index row, Index panel, int /*gate*/) const {
    if constexpr (is_float) {
      Vector<Isa> sums[1][1];
      start_sums<Isa>(p, sums, at(row, panel), 0);
      return sums[0][0];
    } else {
      return load_ints<Isa>(at(row, panel)[ProductParams::bias]);
    }
  }
  template <class Sum>
  RUNNEL_INLINE void finish(Index row, Index panel, const Sum* sum) const {
    Sum sums[1][1] = {{*sum}};
    const int count = panel + 1 < p.panels.size ? lanes<Isa> : p.last_columns;
    if constexpr (is_float) {
      finish_sums<Isa>(p, sums, at(row, panel), count);
    } else {
      finish_integer_sums<Isa>(p, sums, at(row, panel), count);
    }
  }
};

template <class Isa, class Unit, class Input, class Weight, class Params>
RUNNEL_INLINE void run_sparse_product(const Params& given, Operands operands) {
  // A copy, which no store to the output can be thought to change.
  const Params p = given;
  const Index row_stride =
      p.rows.stride[ProductParams::a] * Index{sizeof(Unit)} / Index{sizeof(Input)};
  for_each_point(p.batch, OperandCursor<Unit>::of(operands),
                 [&](const auto& at) RUNNEL_INLINE_LAMBDA {
                   sparse_sweep<Isa, Weight>(
                       ProductStage<Isa, Unit, Params>{p, at},
                       SparseProduct<Input>{reinterpret_cast<const Input*>(at[ProductParams::a]),
                                            row_stride, p.rows.size, at[ProductParams::b], p.sparse,
                                            p.first_panel, p.panels.size - p.first_panel,
                                            static_cast<float*>(operands[sparse_room_operand])});
                 });
}

template <class Isa, class Params>
Outcome sparse_product(const Params& p, Operands operands) {
  run_sparse_product<Isa, float, float, float>(p, operands);
  return Outcome::ok;
}

template <class Isa, class Params>
Outcome sparse_integer_product(const Params& p, Operands operands) {
  using Factors = SparseIntegerProductParams::Factors;
  specialise<0, static_cast<int>(Factors::words_by_bytes)>(
      p, [](const auto& q) { return q.factors; },
      [&](auto which) RUNNEL_INLINE_LAMBDA {
        constexpr auto factors = Factors{which.value};
        if constexpr (factors == Factors::bytes) {
          run_sparse_product<Isa, Byte, int8_t, int8_t>(p, operands);
        } else if constexpr (factors == Factors::words) {
          run_sparse_product<Isa, Byte, int32_t, int32_t>(p, operands);
        } else {
          run_sparse_product<Isa, Byte, int32_t, SmallWeight>(p, operands);
        }
      });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
