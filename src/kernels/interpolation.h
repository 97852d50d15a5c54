// Linear and cubic resizing along one axis, in floats and in integers.
#ifndef RUNNEL_KERNELS_INTERPOLATION_H
#define RUNNEL_KERNELS_INTERPOLATION_H

#include "integer.h"
#include "params/interpolation.h"

namespace runnel::kernels {
namespace {

/// add(sum, from, weight) takes one tap of a vector, and finish(to, sum, count) stores its lanes.
template <class Isa, class Sum, class Weight, class Params, class Add, class Finish>
RUNNEL_INLINE void interpolate(const Params& p, Operands operands, Add add, Finish finish) {
  // Local copies, since any store of a byte might otherwise have changed them.
  const Loop<2> along = p.along, across = p.lanes;
  const Index taps = p.taps;
  for_each_point(p.outer, Cursor<Byte, 2>::of(operands), [&](const auto& at) RUNNEL_INLINE_LAMBDA {
    const auto* positions = static_cast<const int32_t*>(operands[InterpolationParams::positions]);
    const auto* weights = static_cast<const Weight*>(operands[InterpolationParams::weights]);
    for (Index i = 0; i < along.size; ++i, positions += taps, weights += taps) {
      Cursor<Byte, 2> run = {{at[0], at[1] + i * along.stride[1]}};
      for (Index left = across.size; left > 0; left -= lanes<Isa>) {
        Sum sum = {};
        for (Index t = 0; t < taps; ++t)
          sum = add(sum, run[0] + positions[t] * along.stride[0], weights[t]);
        finish(run[1], sum, static_cast<int>(lesser<Index>(lanes<Isa>, left)));
        run = run.moved(across, lanes<Isa>);
      }
    }
  });
}

template <class Isa, class Params>
Outcome interpolation(const Params& p, Operands operands) {
  interpolate<Isa, Vector<Isa>, float>(
      p, operands,
      [](Vector<Isa> sum, const Byte* from, float weight)
          RUNNEL_INLINE_LAMBDA { return Isa::fma(load<Isa>(from), splat<Isa>(weight), sum); },
      [](Byte* to, Vector<Isa> sum, int count)
          RUNNEL_INLINE_LAMBDA { Isa::store_first(reinterpret_cast<float*>(to), sum, count); });
  return Outcome::ok;
}

template <class Isa, class Params>
Outcome integer_interpolation(const Params& p, Operands operands) {
  using Int = IntVector<Isa>;
  const Type from_type = p.types[0], to_type = p.types[1];
  const int32_t from_zero = p.zero_points[0], to_zero = p.zero_points[1];
  const int32_t shift = p.shift, low = p.low, high = p.high;
  interpolate<Isa, Int, int32_t>(
      p, operands,
      [=](Int sum, const Byte* from, int32_t weight) RUNNEL_INLINE_LAMBDA {
        return sum + (load_narrow<Isa>(from_type, from) - from_zero) * weight;
      },
      [=](Byte* to, Int sum, int count) RUNNEL_INLINE_LAMBDA {
        // Halves go to even, since simple ratios give so many that rounding up would be a bias.
        const Int steps = shift_right_rounding(sum - (~sum >> shift & 1), shift);
        store_narrow<Isa>(to_type, to, clamp_ints<Isa>(steps + to_zero, low, high), count);
      });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
