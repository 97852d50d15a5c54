// Recurrent layers in floats.
#ifndef RUNNEL_KERNELS_RECURRENT_H
#define RUNNEL_KERNELS_RECURRENT_H

#include "functions.h"
#include "recurrent_driver.h"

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

template <class Isa>
struct FloatArithmetic {
  using Number = Vector<Isa>;
  float cell_clip;

  RUNNEL_INLINE static Number pass(Number gate, Number x) { return gate * x; }
  RUNNEL_INLINE static Number add_passed(Number sum, Number gate, Number x) {
    return Isa::fma(gate, x, sum);
  }
  RUNNEL_INLINE Number add_to_cell(Number cell, Number gate, Number x) const {
    const Number sum = Isa::fma(gate, x, cell);
    return cell_clip > 0 ? clamp<Isa>(sum, -cell_clip, cell_clip) : sum;
  }
  /// In the form that keeps `old` exactly when the gate is 1.
  RUNNEL_INLINE static Number blend(Number gate, Number old, Number candidate) {
    return Isa::fma(1.0f - gate, candidate, gate * old);
  }
};

/// The gates of nearly every trained network, small enough to inline into each tile.
template <class Isa>
struct StandardGates : FloatArithmetic<Isa> {
  static constexpr bool has_options = false;
  RUNNEL_INLINE Vector<Isa> gate(Vector<Isa> x) const { return gate_sigmoid<Isa>(x); }
  RUNNEL_INLINE Vector<Isa> candidate(Vector<Isa> x) const { return tanh<Isa>(x); }
  RUNNEL_INLINE Vector<Isa> output(Vector<Isa> x) const { return tanh<Isa>(x); }
};

template <class Isa, class Params>
struct AnyGates : FloatArithmetic<Isa> {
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

template <class Isa>
struct FloatCells {
  using Element = float;
  using Weight = float;
  using State = float;
  static constexpr bool has_options = true;
  /// Whether one row's gates are worth a copy in each shape of tile.
  static constexpr bool inlines_standard_gates = true;

  /// A sum starts from what is added to it.
  template <int Gates>
  struct Sums {
    template <class Params>
    RUNNEL_INLINE static Sums of(const Params& /*p*/, const float* /*scaling*/) {
      return {};
    }
    RUNNEL_INLINE Vector<Isa> start(Index /*unit*/, int /*gate*/, const float* addend) const {
      return load<Isa>(addend);
    }
    RUNNEL_INLINE Vector<Isa> finish(Index /*unit*/, int /*gate*/, const float* /*addend*/,
                                     Vector<Isa> sum) const {
      return sum;
    }
  };

  RUNNEL_INLINE static Vector<Isa> early_sigmoid(Vector<Isa> sum) { return sum; }

  template <class Phase, class Params>
  RUNNEL_OUT_OF_LINE static void run_any_gates(const Params& p, const Units& units,
                                               const Vector<Isa>* sums) {
    Phase::finish(AnyGates<Isa, Params>{{p.equations.cell_clip}, p}, units, sums);
  }
  template <class Phase, bool Standard, class Params>
  RUNNEL_INLINE static void run_gates(const Params& p, const Units& units,
                                      const Vector<Isa>* sums) {
    if constexpr (Standard) {
      Phase::finish(StandardGates<Isa>{{p.equations.cell_clip}}, units, sums);
    } else {
      run_any_gates<Phase>(p, units, sums);
    }
  }

  template <class Params>
  RUNNEL_INLINE static const float* as_factors(const Params& /*p*/, const float* hidden,
                                               Index /*count*/, float* /*room*/) {
    return hidden;
  }
  RUNNEL_INLINE static void copy(float* to, const float* from, Index count) {
    copy_floats<Isa>(to, from, count);
  }
  RUNNEL_INLINE static void load_state(float* to, const float* from, Index count) {
    copy(to, from, count);
  }
  RUNNEL_INLINE static void store_state(float* to, const float* from, Index count) {
    copy(to, from, count);
  }
};

template <class Isa, class Params>
Outcome recurrent(const Params& p, Operands operands) {
  run_recurrent<Isa, FloatCells<Isa>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
