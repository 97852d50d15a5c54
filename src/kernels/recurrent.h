// One driver for every recurrent cell. Input products are hoisted out of the time loop in blocks,
// and a cell's equations run on each tile of recurrent products while it is in registers.
#ifndef RUNNEL_KERNELS_RECURRENT_H
#define RUNNEL_KERNELS_RECURRENT_H

#include "cells.h"
#include "tile.h"

namespace runnel::kernels {
namespace {

/// Rows of `inputs` times weights packed as [unit vector][depth][gate][lane].
struct GateProduct {
  ScalarRows inputs;
  const float* weights;
  Index rows;
  Index depth;
  Index unit_vectors;
};

/// Stage::start(row, unit, gate) gives a sum's first value, and Stage::finish(row, unit, sums)
/// takes the finished sums of one unit vector's gates.
template <class Isa, int Rows, int UnitVectors, class Stage>
RUNNEL_INLINE void gate_tile(const Stage& stage, const GateProduct& product, Index row,
                             Index unit) {
  constexpr int gates = Stage::gates;
  constexpr Index panel_width = gates * lanes<Isa>;
  Vector<Isa> sums[Rows][UnitVectors * gates];
  for_each_sum<Rows, UnitVectors * gates>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
    sums[r][v] = stage.start(row + r, unit + v / gates, v % gates);
  });
  ScalarRows inputs = product.inputs;
  inputs.first += row * inputs.row_stride;
  const Index panel_size = product.depth * panel_width;
  accumulate<Isa, gates>(
      sums, inputs, {product.weights + unit * panel_size, panel_width, panel_size}, product.depth);
  for_each_sum<Rows, UnitVectors>([&](int r, int u) RUNNEL_INLINE_LAMBDA {
    stage.finish(row + r, unit + u, &sums[r][u * gates]);
  });
}

/// Covers a product with tiles. Going `backwards` on every other step starts with the weights that
/// were read last, which a cache that is a little too small still holds.
template <class Isa, class Stage>
RUNNEL_INLINE void sweep(const Stage& stage, const GateProduct& product, bool backwards) {
  if (product.rows == 1) {
    // One row has few sums, so a tile takes several unit vectors.
    constexpr int width = lesser<int>(4, divide_up(Isa::geometry.sums_in_flight, Stage::gates));
    const Index tiles = divide_up(product.unit_vectors, width);
    for (Index i = 0; i < tiles; ++i) {
      const Index unit = (backwards ? tiles - 1 - i : i) * width;
      with_constant<1, width>(static_cast<int>(lesser<Index>(width, product.unit_vectors - unit)),
                              [&](auto count) RUNNEL_INLINE_LAMBDA {
                                gate_tile<Isa, 1, count.value>(stage, product, 0, unit);
                              });
    }
    return;
  }
  constexpr int height = lesser(6, Isa::geometry.tile_rows[Stage::gates]);
  for (Index i = 0; i < product.unit_vectors; ++i) {
    const Index unit = backwards ? product.unit_vectors - 1 - i : i;
    for (Index row = 0, count = 0; row < product.rows; row += count) {
      // The last two tiles share their rows, since a very short tile runs at a fraction of the
      // rate.
      const Index left = product.rows - row;
      count = left <= height ? left : left < 2 * height ? (left + 1) / 2 : height;
      with_constant<1, height>(static_cast<int>(count), [&](auto rows) RUNNEL_INLINE_LAMBDA {
        gate_tile<Isa, rows.value, 1>(stage, product, row, unit);
      });
    }
  }
}

/// Stores bias + product, or the product alone.
template <class Isa, int Gates, bool HasBias>
struct StoreStage {
  static constexpr int gates = Gates;
  const float* bias;
  float* results;
  Index row_stride;

  RUNNEL_INLINE Vector<Isa> start(Index /*row*/, Index unit, int gate) const {
    return HasBias ? load<Isa>(bias + (unit * Gates + gate) * lanes<Isa>) : splat<Isa>(0);
  }
  RUNNEL_INLINE void finish(Index row, Index unit, const Vector<Isa>* sums) const {
    float* to = results + row * row_stride + unit * Gates * lanes<Isa>;
    RUNNEL_UNROLL
    for (int gate = 0; gate < Gates; ++gate) store<Isa>(to + gate * lanes<Isa>, sums[gate]);
  }
};

template <class Isa, class Phase, class Params>
RUNNEL_OUT_OF_LINE void finish_any_gates(const Params& p, const Units& units,
                                         const Vector<Isa>* sums) {
  Phase::finish(AnyGates<Isa, Params>{p}, units, sums);
}

template <class Isa, Cell Kind, class Params>
class RecurrentLayer {
 public:
  RUNNEL_INLINE RecurrentLayer(const Params& params, Operands operands)
      : p_(params), operands_(operands) {
    const RecurrentWorkspace layout = recurrent_workspace(p_, lanes<Isa>);
    float* workspace = operand(RecurrentParams::workspace);
    hidden_ = workspace;
    next_hidden_ = workspace + layout.next_hidden;
    cell_ = workspace + layout.cell;
    second_input_ = workspace + layout.second_input;
    hoisted_ = workspace + layout.hoisted;
  }

  RUNNEL_INLINE void run() {
    copy_rows(hidden_, hidden_stride(), operand(RecurrentParams::first_hidden), p_.state_stride[0],
              p_.hidden_size);
    if constexpr (Kind == Cell::lstm) {
      copy_rows(cell_, unit_stride(), operand(RecurrentParams::first_cell), p_.state_stride[1],
                p_.units);
    }
    for (Index first = 0; first < p_.steps; first += p_.block_steps) {
      const Index count = lesser(p_.block_steps, p_.steps - first);
      hoist_inputs(first, count);
      for (Index i = 0; i < count; ++i) step(first + i, hoisted_ + i * p_.batch * gates_stride());
    }
    copy_rows(operand(RecurrentParams::last_hidden), p_.state_stride[2], hidden_, hidden_stride(),
              p_.hidden_size);
    if constexpr (Kind == Cell::lstm) {
      copy_rows(operand(RecurrentParams::last_cell), p_.state_stride[3], cell_, unit_stride(),
                p_.units);
    }
  }

 private:
  static constexpr int gates = gate_count(Kind);
  /// Three peepholes, or one bias.
  static constexpr int constants_per_unit = Kind == Cell::lstm ? 3 : 1;

  template <class Phase, bool Standard>
  struct CellStage {
    static constexpr int gates = Phase::gates;
    const Params& p;
    Units first;
    Index hidden_stride, unit_stride, gates_stride;
    const Byte* mask;

    RUNNEL_INLINE Units units(Index row, Index unit) const {
      const Index lane = unit * lanes<Isa>;
      return {first.from_input + row * gates_stride + lane * RecurrentLayer::gates,
              first.constants + lane * constants_per_unit,
              first.hidden + row * hidden_stride + lane,
              first.next_hidden + row * hidden_stride + lane,
              first.cell + row * unit_stride + lane,
              first.second_input + row * unit_stride + lane,
              !p.has_mask || mask[row * p.mask_stride[1]] != 0};
    }
    RUNNEL_INLINE Vector<Isa> start(Index row, Index unit, int gate) const {
      return Phase::start(units(row, unit), gate);
    }
    RUNNEL_INLINE void finish(Index row, Index unit, const Vector<Isa>* sums) const {
      if constexpr (Standard) {
        Phase::finish(StandardGates<Isa>{}, units(row, unit), sums);
      } else {
        // A copy, so that the tile's own sums never need an address.
        Vector<Isa> copied[gates];
        RUNNEL_UNROLL
        for (int gate = 0; gate < gates; ++gate) copied[gate] = sums[gate];
        finish_any_gates<Isa, Phase>(p, units(row, unit), copied);
      }
    }
  };

  RUNNEL_INLINE float* operand(int which) const { return static_cast<float*>(operands_[which]); }
  RUNNEL_INLINE Index unit_vectors() const { return divide_up(p_.units, lanes<Isa>); }
  RUNNEL_INLINE Index unit_stride() const { return unit_vectors() * lanes<Isa>; }
  RUNNEL_INLINE Index gates_stride() const { return gates * unit_stride(); }
  RUNNEL_INLINE Index hidden_stride() const {
    return divide_up(p_.hidden_size, lanes<Isa>) * lanes<Isa>;
  }

  RUNNEL_INLINE void copy_rows(float* to, Index to_stride, const float* from, Index from_stride,
                               Index width) const {
    for (Index row = 0; row < p_.batch; ++row) {
      copy_floats<Isa>(to + row * to_stride, from + row * from_stride, width);
    }
  }

  /// One product if the block's rows are evenly spaced, else one along its longer side at a time.
  RUNNEL_OUT_OF_LINE void hoist_inputs(Index first_step, Index steps) const {
    Loop<2> rows = {p_.batch, {p_.input_stride[1], gates_stride()}};
    Loop<2> runs = {steps, {p_.input_stride[0], p_.batch * gates_stride()}};
    if (runs.stride[0] == rows.size * rows.stride[0]) {
      rows.size *= steps;
      runs.size = 1;
    } else if (p_.block_steps > p_.batch) {
      const Loop<2> across_batch = rows;
      rows = runs;
      runs = across_batch;
    }
    const float* input = operand(RecurrentParams::input) + first_step * p_.input_stride[0];
    for (Index run = 0; run < runs.size; ++run) {
      const StoreStage<Isa, gates, true> stage = {operand(RecurrentParams::bias),
                                                  hoisted_ + run * runs.stride[1], rows.stride[1]};
      sweep<Isa>(stage,
                 {{input + run * runs.stride[0], rows.stride[0], p_.input_stride[2]},
                  operand(RecurrentParams::input_weights),
                  p_.block_steps * p_.batch == 1 ? 1 : rows.size,
                  p_.input_size,
                  unit_vectors()},
                 false);
    }
  }

  template <class Phase>
  RUNNEL_INLINE void run_phase(const Units& first, const Byte* mask, ScalarRows inputs, int weights,
                               bool backwards) const {
    specialise<0, 1>(
        p_, [](const auto& q) { return q.standard; },
        [&](auto standard) RUNNEL_INLINE_LAMBDA {
          const CellStage<Phase, standard.value == 1> stage = {
              p_, first, hidden_stride(), unit_stride(), gates_stride(), mask};
          sweep<Isa>(stage, {inputs, operand(weights), p_.batch, p_.hidden_size, unit_vectors()},
                     backwards);
        });
  }

  RUNNEL_OUT_OF_LINE void project() const {
    sweep<Isa>(StoreStage<Isa, 1, false>{nullptr, next_hidden_, hidden_stride()},
               {{second_input_, unit_stride(), 1},
                operand(RecurrentParams::second_weights),
                p_.batch,
                p_.units,
                hidden_stride() / lanes<Isa>},
               false);
  }

  RUNNEL_INLINE void step(Index time, const float* from_input) {
    const Byte* mask =
        static_cast<const Byte*>(operands_[RecurrentParams::mask]) + time * p_.mask_stride[0];
    const bool has_second_phase = Kind == Cell::gru || p_.has_projection;
    const Units first = {
        from_input, operand(RecurrentParams::cell_constants),        hidden_, next_hidden_,
        cell_,      has_second_phase ? second_input_ : next_hidden_, true};
    const ScalarRows hidden = {hidden_, hidden_stride(), 1};
    constexpr int weights = RecurrentParams::recurrent_weights;
    const bool backwards = time % 2 == 1;
    if constexpr (Kind == Cell::rnn) {
      run_phase<RnnPhase<Isa>>(first, mask, hidden, weights, backwards);
    } else if constexpr (Kind == Cell::gru_linear_before_reset) {
      run_phase<LinearBeforeResetPhase<Isa>>(first, mask, hidden, weights, backwards);
    } else if constexpr (Kind == Cell::gru) {
      run_phase<GruGatesPhase<Isa>>(first, mask, hidden, weights, backwards);
      run_phase<GruCandidatePhase<Isa>>(first, mask, {second_input_, unit_stride(), 1},
                                        RecurrentParams::second_weights, backwards);
    } else {
      run_phase<LstmPhase<Isa>>(first, mask, hidden, weights, backwards);
      if (p_.has_projection) project();
    }

    for (Index row = 0; p_.has_mask && row < p_.batch; ++row) {
      if (mask[row * p_.mask_stride[1]] != 0) continue;
      copy_floats<Isa>(next_hidden_ + row * hidden_stride(), hidden_ + row * hidden_stride(),
                       hidden_stride());
    }
    float* const finished = next_hidden_;
    next_hidden_ = hidden_;
    hidden_ = finished;
    if (p_.has_sequence) {
      copy_rows(operand(RecurrentParams::sequence) + time * p_.sequence_stride[0],
                p_.sequence_stride[1], hidden_, hidden_stride(), p_.hidden_size);
    }
  }

  const Params& p_;
  Operands operands_;
  float* hidden_;
  float* next_hidden_;
  float* cell_;
  float* second_input_;
  float* hoisted_;
};

template <class Isa, Cell Kind, class Params>
RUNNEL_OUT_OF_LINE void run_layer(const Params& p, Operands operands) {
  RecurrentLayer<Isa, Kind, Params>(p, operands).run();
}

template <class Isa, class Params>
Outcome recurrent(const Params& p, Operands operands) {
  specialise<0, static_cast<int>(Cell::lstm)>(
      p, [](const auto& q) { return q.equations.cell; },
      [&](auto cell) RUNNEL_INLINE_LAMBDA { run_layer<Isa, Cell{cell.value}>(p, operands); });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
