// The equations of each recurrent cell, on one vector of hidden units, in any number format.
//
// A phase is one product and the equations that follow it. start() gives what each gate adds to the
// product, and finish() takes the sums. Its first argument supplies the activations and arithmetic.
// The first `sigmoids` sums go straight into a gate, which a number format may therefore apply
// early.
#ifndef RUNNEL_KERNELS_CELLS_H
#define RUNNEL_KERNELS_CELLS_H

#include "vector.h"

namespace runnel::kernels {
namespace {

/// Where one vector of one batch row's units keeps its values: floats, or the bits of int32s.
struct Units {
  /// The input's products with each gate, bias included.
  const float* from_input;
  const float* constants;
  const float* hidden;
  float* next_hidden;
  /// An LSTM's cell state; a plain GRU's update gate between its phases.
  float* cell;
  /// What the second phase multiplies by its weights.
  float* second_input;
  /// False where the state is held.
  bool active;
  /// An AUGRU's, for this row and step.
  const float* attention;
};

/// The share of its old state that a GRU keeps.
template <class Gates, class Number>
RUNNEL_INLINE Number kept_share(Gates f, const Units& units, Number sum) {
  Number update = f.gate(sum);
  if constexpr (Gates::has_options) {
    if (f.p.has_attention) update *= 1.0f - *units.attention;
    if (f.p.equations.update_takes_candidate) update = 1.0f - update;
  }
  return update;
}

template <class Isa, class Number>
RUNNEL_INLINE Number load_as(const float* from) {
  return reinterpret<Number>(load<Isa>(from));
}
template <class Isa, class Number>
RUNNEL_INLINE void store_as(float* to, Number x) {
  store<Isa>(to, reinterpret<Vector<Isa>>(x));
}

template <class Isa, int Gates, int Sigmoids, int CellGates = Gates, int FirstGate = 0>
struct StartsFromInput {
  static constexpr int cell_gates = CellGates;
  static constexpr int gates = Gates;
  static constexpr int sigmoids = Sigmoids;
  RUNNEL_INLINE static const float* start(const Units& units, int gate) {
    return units.from_input + (FirstGate + gate) * lanes<Isa>;
  }
};

template <class Isa>
struct RnnPhase : StartsFromInput<Isa, 1, 0> {
  template <class Gates, class Number>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Number* sums) {
    store_as<Isa>(units.next_hidden, f.candidate(sums[0]));
  }
};

template <class Isa>
struct GruGatesPhase : StartsFromInput<Isa, 2, 2, 3> {
  template <class Gates, class Number>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Number* sums) {
    store_as<Isa>(units.cell, kept_share(f, units, sums[0]));
    store_as<Isa>(units.second_input, f.pass(f.gate(sums[1]), load_as<Isa, Number>(units.hidden)));
  }
};

template <class Isa>
struct GruCandidatePhase : StartsFromInput<Isa, 1, 0, 3, 2> {
  template <class Gates, class Number>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Number* sums) {
    store_as<Isa>(units.next_hidden,
                  f.blend(load_as<Isa, Number>(units.cell), load_as<Isa, Number>(units.hidden),
                          f.candidate(sums[0])));
  }
};

template <class Isa>
struct LinearBeforeResetPhase {
  static constexpr int cell_gates = 3;
  static constexpr int gates = 3;
  static constexpr int sigmoids = 2;
  RUNNEL_INLINE static const float* start(const Units& units, int gate) {
    return gate < 2 ? units.from_input + gate * lanes<Isa> : units.constants;
  }
  template <class Gates, class Number>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Number* sums) {
    const auto from_input = load_as<Isa, Number>(units.from_input + 2 * lanes<Isa>);
    const Number candidate = f.candidate(f.add_passed(from_input, f.gate(sums[1]), sums[2]));
    store_as<Isa>(units.next_hidden, f.blend(kept_share(f, units, sums[0]),
                                             load_as<Isa, Number>(units.hidden), candidate));
  }
};

template <class Isa>
struct LstmPhase : StartsFromInput<Isa, 4, 3> {
  template <class Gates, class Number>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Number* sums) {
    const auto gate = [&](int which, Number cell) RUNNEL_INLINE_LAMBDA {
      if constexpr (Gates::has_options) {
        if (f.p.has_peepholes) {
          return f.gate(
              f.add_passed(sums[which], load<Isa>(units.constants + which * lanes<Isa>), cell));
        }
      }
      return f.gate(sums[which]);
    };
    const auto old_cell = load_as<Isa, Number>(units.cell);
    const Number input = gate(0, old_cell);
    Number forget = gate(2, old_cell);
    if constexpr (Gates::has_options) {
      if (f.p.equations.input_forget) forget = 1.0f - input;
    }
    const Number cell = f.add_to_cell(f.pass(forget, old_cell), input, f.candidate(sums[3]));
    if (units.active) store_as<Isa>(units.cell, cell);
    store_as<Isa>(units.second_input, f.pass(gate(1, cell), f.output(cell)));
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
