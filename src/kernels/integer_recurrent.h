// Recurrent layers in integers: int8 products, and 16-bit gates and states in int32 lanes.
#ifndef RUNNEL_KERNELS_INTEGER_RECURRENT_H
#define RUNNEL_KERNELS_INTEGER_RECURRENT_H

#include "integer.h"
#include "recurrent_driver.h"

namespace runnel::kernels {
namespace {

template <class Isa>
struct IntegerGates {
  using Int = IntVector<Isa>;
  static constexpr bool has_options = false;
  static_assert(IntegerRecurrentParams::sum_bits == 12, "fixed_tanh takes 13 fraction bits");
  int cell_bits;
  int32_t cell_limit;

  /// IntegerCells has applied the sigmoid already.
  RUNNEL_INLINE static Int gate(Int share) { return share; }
  RUNNEL_INLINE static Int candidate(Int sum) { return fixed_tanh<Isa, 1>(sum); }
  RUNNEL_INLINE Int output(Int cell) const {
    return fixed_tanh<Isa>(shift_left<Isa>(cell, 15 - cell_bits) >> 2);
  }

  RUNNEL_INLINE static Int pass(Int gate, Int x) { return shift_right_rounding(gate * x, 15); }
  /// x is a sum, which may need all 32 bits.
  RUNNEL_INLINE static Int add_passed(Int sum, Int gate, Int x) {
    return sum + multiply_high<Isa>(x, gate * 0xffff);
  }
  RUNNEL_INLINE Int add_to_cell(Int cell, Int gate, Int x) const {
    return clamp_ints<Isa>(cell + shift_right_rounding(gate * x, 30 - cell_bits), -cell_limit,
                           cell_limit);
  }
  RUNNEL_INLINE static Int blend(Int gate, Int old, Int candidate) {
    return shift_right_rounding(gate * old + (32768 - gate) * candidate, 15);
  }
};

template <class Isa>
struct IntegerCells {
  using Int = IntVector<Isa>;
  using Element = int8_t;
  using Weight = int8_t;
  using State = int16_t;
  static constexpr bool has_options = false;
  static constexpr bool inlines_standard_gates = false;

  /// A sum starts from the correction for its input's zero point, and is scaled before anything
  /// else is added to it.
  template <int Gates>
  struct Sums {
    const float* scaling;
    int shift;
    bool saturates;

    template <class Params>
    RUNNEL_INLINE static Sums of(const Params& p, const float* scaling) {
      return {scaling, p.sum_shift, p.equations.saturates};
    }
    RUNNEL_INLINE Int start(Index unit, int gate, const float* /*addend*/) const {
      return load_ints<Isa>(scaling + (2 * unit * Gates + gate) * lanes<Isa>);
    }
    RUNNEL_INLINE Int finish(Index unit, int gate, const float* addend, Int sum) const {
      const Int multiplier = load_ints<Isa>(scaling + ((2 * unit + 1) * Gates + gate) * lanes<Isa>);
      const Int total = multiply_high_shifted<Isa>(sum, shift, multiplier) + load_ints<Isa>(addend);
      return saturates ? clamp_ints<Isa>(total, INT16_MIN, INT16_MAX) : total;
    }
  };

  /// sigmoid(x) = (1 + tanh(x / 2)) / 2.
  RUNNEL_INLINE static Int early_sigmoid(Int sum) { return (fixed_tanh<Isa>(sum) + 32768) >> 1; }

  template <class Phase, bool Standard, class Params>
  RUNNEL_INLINE static void run_gates(const Params& p, const Units& units, const Int* sums) {
    Phase::finish(IntegerGates<Isa>{p.equations.cell_bits, p.cell_limit}, units, sums);
  }

  template <class Params>
  RUNNEL_INLINE static const int8_t* as_factors(const Params& p, float* hidden, Index count,
                                                float* room) {
    const Int multiplier = splat_int<Isa>(p.hidden_multiplier);
    const int32_t zero_point = p.hidden_zero_point;
    for (Index i = 0; i < count; i += lanes<Isa>) {
      // A state of exactly 1 does not fit int16. Saturating it here, and not only when it is
      // stored, makes a long call carry what a chain of short ones does.
      const Int state = clamp_ints<Isa>(load_ints<Isa>(hidden + i), INT16_MIN, INT16_MAX);
      write_aligned(hidden + i, state);
      const Int steps = multiply_high_shifted<Isa>(state, 0, multiplier) + zero_point;
      store_saturated<Isa>(reinterpret_cast<Byte*>(room) + i, steps, lanes<Isa>);
    }
    return reinterpret_cast<const int8_t*>(room);
  }

  RUNNEL_INLINE static void copy(int8_t* to, const int8_t* from, Index count) {
    copy_bytes(reinterpret_cast<Byte*>(to), reinterpret_cast<const Byte*>(from), count);
  }
  RUNNEL_INLINE static void load_state(float* to, const int16_t* from, Index count) {
    for (Index i = 0; i < count; i += lanes<Isa>) {
      write_aligned(to + i, load_narrow<Isa>(Type::i16, reinterpret_cast<const Byte*>(from + i)));
    }
  }
  RUNNEL_INLINE static void store_state(int16_t* to, const float* from, Index count) {
    Index i = 0;
    for (; i + lanes<Isa> <= count; i += lanes<Isa>) {
      store_narrow<Isa>(Type::i16, reinterpret_cast<Byte*>(to + i), load_ints<Isa>(from + i),
                        lanes<Isa>);
    }
    for (; i < count; ++i) to[i] = static_cast<int16_t>(read_aligned<int32_t>(from + i));
  }
};

template <class Isa, class Params>
Outcome integer_recurrent(const Params& p, Operands operands) {
  run_recurrent<Isa, IntegerCells<Isa>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
