// Float recurrent layers with narrow weights.
#ifndef RUNNEL_KERNELS_NARROW_RECURRENT_H
#define RUNNEL_KERNELS_NARROW_RECURRENT_H

#include "narrow.h"
#include "recurrent.h"

namespace runnel::kernels {
namespace {

template <class Isa, class Narrow>
struct NarrowCells : FloatCells<Isa> {
  using Weight = Narrow;
  static constexpr bool inlines_standard_gates = false;

  /// A sum is scaled before anything is added to it.
  template <int Gates>
  struct Sums {
    const float* scales;

    template <class Params>
    RUNNEL_INLINE static Sums of(const Params& /*p*/, const float* scaling) {
      return {scaling};
    }
    RUNNEL_INLINE Vector<Isa> start(Index /*unit*/, int /*gate*/, const float* /*addend*/) const {
      return splat<Isa>(0);
    }
    RUNNEL_INLINE Vector<Isa> finish(Index unit, int gate, const float* addend,
                                     Vector<Isa> sum) const {
      return Isa::fma(sum, load<Isa>(scales + (unit * Gates + gate) * lanes<Isa>),
                      load<Isa>(addend));
    }
  };
};

template <class Isa, class Params>
Outcome recurrent_f16(const Params& p, Operands operands) {
  run_recurrent<Isa, NarrowCells<Isa, HalfWeight>>(p, operands);
  return Outcome::ok;
}

template <class Isa, class Params>
Outcome recurrent_int8(const Params& p, Operands operands) {
  run_recurrent<Isa, NarrowCells<Isa, ByteWeight>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
