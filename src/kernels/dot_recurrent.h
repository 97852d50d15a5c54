// A microcontroller's integer recurrent layers: the same driver and gates, over its dot products.
#ifndef RUNNEL_KERNELS_DOT_RECURRENT_H
#define RUNNEL_KERNELS_DOT_RECURRENT_H

#include "dots.h"
#include "integer_recurrent.h"
#include "params/firmware.h"

namespace runnel::kernels {
namespace {

template <class Isa, class Params, bool Overlaid>
struct DotCells : IntegerCells<Isa> {
  using Int = IntVector<Isa>;
  using Times = Dots<Isa, Overlaid>;
  /// The driver would take its own tiles for such gates. They are inlined here all the same.
  static constexpr bool inlines_standard_gates = false;
  static constexpr Index step = Isa::geometry.dot_bytes;

  /// Takes each sum as the tile leaves it, and only then adds its start.
  template <int Gates>
  struct Sums {
    const float* scaling;

    RUNNEL_INLINE static Sums of(const Params& /*p*/, const float* scaling) { return {scaling}; }
    RUNNEL_INLINE Int start(Index /*unit*/, int /*gate*/, const float* /*addend*/) const {
      return Int{};
    }
    RUNNEL_INLINE Int finish(Index unit, int gate, const float* addend, Int sum) const {
      const float* record = scaling + (2 * unit * Gates + gate) * lanes<Isa>;
      Int x = load_ints<Isa>(record);
      if constexpr (lanes<Isa> == 1) {
        constexpr int up = Params::sum_shift + 1 - Times::excess_bits;
        x += up < 0 ? sum >> (up < 0 ? -up : 0) : shift_left<Isa>(sum, up < 0 ? 0 : up);
      } else {
        x = shift_left<Isa>(x + sum, Params::sum_shift);
      }
      const Int total = Times::template add_high<true>(load_ints<Isa>(addend), x,
                                                       load_ints<Isa>(record + Gates * lanes<Isa>));
      return Params::equations.saturates ? Times::clamp(total, INT16_MIN, INT16_MAX) : total;
    }
  };

  /// A row as the tile reads it, which only the Cortex-M4 must copy.
  template <Index Depth>
  RUNNEL_INLINE static const Byte* as_patch(const Byte* row, Byte* patch) {
    if constexpr (Times::parts == 1) return row;
    constexpr Index steps = divide_up(Depth, step);
    if (reinterpret_cast<uintptr_t>(row) % step != 0) {
      // The patch is twice as long, and overtakes these bytes only at their end.
      copy_bytes(patch + steps * step, row, Depth);
      row = patch + steps * step;
    }
    spread_steps<Isa, Times, 1>(patch, row, steps);
    return patch;
  }

  template <Index Depth, class Stage, class Product>
  RUNNEL_INLINE static void multiply(const Stage& stage, const Product& product) {
    auto* const room = reinterpret_cast<Byte*>(product.room);
    constexpr Index steps = divide_up(Depth, step);
    constexpr int width = Stage::gates * lanes<Isa>;
    const Index units = product.unit_vectors.count;
    for (Index row = 0; row < product.rows; ++row) {
      const Byte* patch = as_patch<Depth>(
          reinterpret_cast<const Byte*>(product.inputs.first + row * product.inputs.row_stride),
          room);
      for (Index first = 0; first < units; first += recurrent_block / width) {
        const Index count = lesser<Index>(recurrent_block / width, units - first);
        int32_t sums[recurrent_block];
        multiply_patch<Isa, Times, 1, 1, recurrent_tile(Overlaid, step).filters, steps>(
            patch, reinterpret_cast<const Byte*>(product.weights) + first * width * steps * step,
            sums, count * width, steps);
        RUNNEL_ROLLED
        for (Index unit = 0; unit < count; ++unit) {
          Int gates[Stage::gates];
          repeat<Stage::gates>([&](auto gate) RUNNEL_INLINE_LAMBDA {
            gates[gate.value] = load_ints<Isa>(sums + unit * width + gate.value * lanes<Isa>);
          });
          stage.finish_in_passes([&](auto pass)
                                     RUNNEL_INLINE_LAMBDA { pass(row, first + unit, gates); });
        }
      }
    }
  }

  template <class Stage, class Product>
  RUNNEL_INLINE static void sweep(const Stage& stage, const Product& product) {
    if (product.depth == Params::input_size) return multiply<Params::input_size>(stage, product);
    multiply<Params::hidden_size>(stage, product);
  }
};

template <class Isa, class Params, bool Overlaid>
constexpr bool has_own_sweep<DotCells<Isa, Params, Overlaid>> = true;

template <class Isa, class Params>
Outcome dot_recurrent(const Params& p, Operands operands) {
  run_recurrent<Isa, DotCells<Isa, Params, false>>(p, operands);
  return Outcome::ok;
}

template <class Isa, class Params>
Outcome overlaid_recurrent(const Params& p, Operands operands) {
  run_recurrent<Isa, DotCells<Isa, Params, true>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
