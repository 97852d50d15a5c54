// The gate equations of each recurrent cell, on one vector of hidden units.
#ifndef RUNNEL_KERNELS_CELLS_H
#define RUNNEL_KERNELS_CELLS_H

#include "functions.h"
#include "params/recurrent.h"

namespace runnel::kernels {
namespace {

template <class Isa>
RUNNEL_INLINE Vector<Isa> activate(const Activation& activation, Vector<Isa> x) {
  const float alpha = activation.alpha;
  const float beta = activation.beta;
  switch (activation.kind) {
    case ActivationKind::sigmoid: return gate_sigmoid<Isa>(x);
    case ActivationKind::tanh: return tanh<Isa>(x);
    case ActivationKind::relu: return Isa::max(splat<Isa>(0), x);
    case ActivationKind::affine: return alpha * x + beta;
    case ActivationKind::leaky_relu: return leaky<Isa>(x, splat<Isa>(alpha));
    case ActivationKind::thresholded_relu: return x <= alpha ? splat<Isa>(0) : x;
    case ActivationKind::scaled_tanh: return alpha * tanh<Isa>(beta * x);
    case ActivationKind::hard_sigmoid: return clamp<Isa>(alpha * x + beta, 0, 1);
    case ActivationKind::elu: return x < 0.0f ? alpha * expm1<Isa>(x) : x;
    case ActivationKind::softsign: return x / (1.0f + abs<Isa>(x));
    case ActivationKind::softplus: return softplus<Isa>(x);
  }
  return x;
}

/// The gates of nearly every trained network, small enough to inline into each tile.
template <class Isa>
struct StandardGates {
  static constexpr bool has_options = false;
  RUNNEL_INLINE Vector<Isa> gate(Vector<Isa> x) const { return gate_sigmoid<Isa>(x); }
  RUNNEL_INLINE Vector<Isa> candidate(Vector<Isa> x) const { return tanh<Isa>(x); }
  RUNNEL_INLINE Vector<Isa> output(Vector<Isa> x) const { return tanh<Isa>(x); }
};

template <class Isa, class Params>
struct AnyGates {
  static constexpr bool has_options = true;
  const Params& p;

  RUNNEL_INLINE Vector<Isa> clipped(Vector<Isa> x) const {
    return p.equations.clip > 0 ? clamp<Isa>(x, -p.equations.clip, p.equations.clip) : x;
  }
  Vector<Isa> gate(Vector<Isa> x) const { return activate<Isa>(p.equations.gate, clipped(x)); }
  Vector<Isa> candidate(Vector<Isa> x) const {
    return activate<Isa>(p.equations.candidate, clipped(x));
  }
  Vector<Isa> output(Vector<Isa> x) const { return activate<Isa>(p.equations.output, x); }
};

/// Where one vector of one batch row's units keeps its values.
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
};

// A phase is one product and the equations that follow it. `start` gives each gate's sum before
// the product, and `finish` takes the sums after it.

template <class Isa, int Gates, int FirstGate = 0>
struct StartsFromInput {
  static constexpr int gates = Gates;
  RUNNEL_INLINE static Vector<Isa> start(const Units& units, int gate) {
    return load<Isa>(units.from_input + (FirstGate + gate) * lanes<Isa>);
  }
};

template <class Isa>
struct RnnPhase : StartsFromInput<Isa, 1> {
  template <class Gates>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Vector<Isa>* sums) {
    store<Isa>(units.next_hidden, f.candidate(sums[0]));
  }
};

/// h' = z h + (1 - z) n, in the form that keeps h exactly when z is 1.
template <class Isa>
RUNNEL_INLINE void blend_hidden(const Units& units, Vector<Isa> update, Vector<Isa> candidate) {
  const Vector<Isa> kept = update * load<Isa>(units.hidden);
  store<Isa>(units.next_hidden, Isa::fma(1.0f - update, candidate, kept));
}

template <class Isa>
struct GruGatesPhase : StartsFromInput<Isa, 2> {
  template <class Gates>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Vector<Isa>* sums) {
    store<Isa>(units.cell, f.gate(sums[0]));
    store<Isa>(units.second_input, f.gate(sums[1]) * load<Isa>(units.hidden));
  }
};

template <class Isa>
struct GruCandidatePhase : StartsFromInput<Isa, 1, 2> {
  template <class Gates>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Vector<Isa>* sums) {
    blend_hidden<Isa>(units, load<Isa>(units.cell), f.candidate(sums[0]));
  }
};

template <class Isa>
struct LinearBeforeResetPhase {
  static constexpr int gates = 3;
  RUNNEL_INLINE static Vector<Isa> start(const Units& units, int gate) {
    return load<Isa>(gate < 2 ? units.from_input + gate * lanes<Isa> : units.constants);
  }
  template <class Gates>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Vector<Isa>* sums) {
    const Vector<Isa> from_input = load<Isa>(units.from_input + 2 * lanes<Isa>);
    const Vector<Isa> candidate = f.candidate(Isa::fma(f.gate(sums[1]), sums[2], from_input));
    blend_hidden<Isa>(units, f.gate(sums[0]), candidate);
  }
};

template <class Isa>
struct LstmPhase : StartsFromInput<Isa, 4> {
  template <class Gates>
  RUNNEL_INLINE static void finish(Gates f, const Units& units, const Vector<Isa>* sums) {
    const auto gate = [&](int which, Vector<Isa> cell) RUNNEL_INLINE_LAMBDA {
      if constexpr (Gates::has_options) {
        if (f.p.has_peepholes) {
          const Vector<Isa> peephole = load<Isa>(units.constants + which * lanes<Isa>);
          return f.gate(Isa::fma(peephole, cell, sums[which]));
        }
      }
      return f.gate(sums[which]);
    };
    const Vector<Isa> old_cell = load<Isa>(units.cell);
    const Vector<Isa> input = gate(0, old_cell);
    Vector<Isa> forget = gate(2, old_cell);
    if constexpr (Gates::has_options) {
      if (f.p.equations.input_forget) forget = 1.0f - input;
    }
    const Vector<Isa> cell = Isa::fma(input, f.candidate(sums[3]), forget * old_cell);
    if (units.active) store<Isa>(units.cell, cell);
    store<Isa>(units.second_input, gate(1, cell) * f.output(cell));
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
