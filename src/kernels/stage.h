// A stage is what a product does with its sums. Stage::start(row, unit, gate) gives a sum's first
// value, and Stage::finish(row, unit, sums) takes the finished sums of one unit vector's gates.
#ifndef RUNNEL_KERNELS_STAGE_H
#define RUNNEL_KERNELS_STAGE_H

#include "support.h"

namespace runnel::kernels {
namespace {

/// Gates that have a loop of their own neither take registers from the products nor are copied into
/// each shape of tile. Each pass is a short chain of operations, of which the core overlaps
/// several.
template <bool AreRows, class Stage, class Sum>
RUNNEL_OUT_OF_LINE void finish_apart(const Stage& given, Index row, Index unit, Index count,
                                     Sum* sums) {
  const Stage stage = given;
  stage.finish_in_passes([&](auto pass) RUNNEL_INLINE_LAMBDA {
    for (Index i = 0; i < count; ++i)
      pass(AreRows ? row + i : row, AreRows ? unit : unit + i, sums + i * Stage::gates);
  });
}

/// For `count` rows of one unit vector, or unit vectors of one row.
template <bool AreRows, class Stage, class Sum>
RUNNEL_INLINE void finish_several(const Stage& stage, Index row, Index unit, Index count,
                                  Sum* sums) {
  if constexpr (Stage::finishes_apart) {
    finish_apart<AreRows>(stage, row, unit, count, sums);
  } else {
    for (Index i = 0; i < count; ++i)
      stage.finish(AreRows ? row + i : row, AreRows ? unit : unit + i, sums + i * Stage::gates);
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
