// Reductions, products and running sums for every element type.
#ifndef RUNNEL_KERNELS_WIDE_REDUCE_H
#define RUNNEL_KERNELS_WIDE_REDUCE_H

#include "number.h"
#include "params/wide.h"

namespace runnel::kernels {
namespace {

template <class Isa, class Params>
Outcome wide_reduce(const Params& p, Operands operands) {
  with_stored_type(p.type, [&](auto like) RUNNEL_INLINE_LAMBDA {
    using Stored = decltype(like);
    using Number = decltype(widen(like));
    for_each_point(
        p.outer, Cursor<Byte, 3>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
          Number total = 0;
          bool started = false;
          const Cursor<Byte, 2> first = {{at[WideReduceParams::a], at[WideReduceParams::b]}};
          for_each_point(p.depth, first, [&](const auto& term) RUNNEL_INLINE_LAMBDA {
            Number value = widen(read_aligned<Stored>(term[0]));
            if (p.has_b)
              value =
                  combine_numbers(Reduction::product, value, widen(read_aligned<Stored>(term[1])));
            total = started ? combine_numbers(p.reduction, total, value) : value;
            started = true;
          });
          write_aligned(at[WideReduceParams::output], narrow(total, like));
        });
  });
  return Outcome::ok;
}

/// Each partial sum is rounded to the element type, so a sum that is continued from a stored one,
/// as a stream's is, gives the same values.
template <class Isa, class Params>
Outcome running_sum(const Params& p, Operands operands) {
  with_stored_type(p.type, [&](auto like) RUNNEL_INLINE_LAMBDA {
    using Stored = decltype(like);
    for_each_point(p.outer, Cursor<Byte, 2>::of(operands), [&](auto at) RUNNEL_INLINE_LAMBDA {
      Stored total = {};
      for (Index i = 0; i < p.along.size; ++i, at = at.moved(p.along, 1)) {
        const auto term = widen(read_aligned<Stored>(at[RunningSumParams::input]));
        total = narrow(combine_numbers(Reduction::sum, widen(total), term), like);
        write_aligned(at[RunningSumParams::output], total);
      }
    });
  });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
