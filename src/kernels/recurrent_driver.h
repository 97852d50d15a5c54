// One driver for every recurrent cell and number format. Input products are hoisted out of the time
// loop in blocks, and a cell's equations run on each tile of recurrent products while it is in
// registers.
#ifndef RUNNEL_KERNELS_RECURRENT_DRIVER_H
#define RUNNEL_KERNELS_RECURRENT_DRIVER_H

#include "cells.h"
#include "params/recurrent.h"
#include "params/team.h"
#include "ragged.h"
#include "sparse.h"
#include "tile.h"

namespace runnel::kernels {
namespace {

struct UnitRange {
  Index first;
  Index count;
};

/// Rows of `inputs` times weights packed as [unit vector][depth][gate][lane][group], or sparse.
template <class Format>
struct GateProduct {
  ScalarRows<typename Format::Element> inputs;
  const typename Format::Weight* weights;
  Index rows;
  Index depth;
  UnitRange unit_vectors;
  SparseForm form;
  /// What follows the workspace, for a format that has asked for more.
  float* room = nullptr;
};

/// Whether Format::sweep covers a product in its own way.
template <class Format>
constexpr bool has_own_sweep = false;

/// The gates of several rows have a loop of their own, so that they neither take registers from the
/// products nor are copied into each shape of tile. Each pass is a short chain of operations, of
/// which the core can overlap several.
template <class Stage, class Sum>
RUNNEL_OUT_OF_LINE void finish_rows(const Stage& given, Index row, Index unit, int rows,
                                    Sum* sums) {
  const Stage stage = given;
  for (int r = 0; r < rows; ++r) stage.begin_finishing(row + r, unit, sums + r * Stage::gates);
  for (int r = 0; r < rows; ++r) stage.end_finishing(row + r, unit, sums + r * Stage::gates);
}

/// Stage::start(row, unit, gate) gives a sum's first value, and Stage::finish(row, unit, sums)
/// takes the finished sums of one unit vector's gates.
template <class Isa, int Rows, int UnitVectors, class Stage, class Format>
RUNNEL_INLINE void gate_tile(const Stage& stage, const GateProduct<Format>& product, Index row,
                             Index unit) {
  using T = typename Format::Weight;
  constexpr int gates = Stage::gates;
  constexpr int group = Multiplier<Isa, T>::group;
  constexpr Index panel_width = gates * lanes<Isa> * group;
  typename Multiplier<Isa, T>::Sum sums[Rows][UnitVectors * gates];
  for_each_sum<Rows, UnitVectors * gates>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
    sums[r][v] = stage.start(row + r, unit + v / gates, v % gates);
  });
  auto inputs = product.inputs;
  inputs.depth_stride *= group;
  inputs.first += row * inputs.row_stride;
  const Index depth = divide_up(product.depth, group);
  const Index panel_size = depth * panel_width;
  accumulate<Isa, T, gates>(sums, inputs,
                            {product.weights + unit * panel_size, panel_width, panel_size}, depth);
  if constexpr (Rows > 1 && Stage::has_gates) {
    typename Multiplier<Isa, T>::Sum spilled[Rows * gates];
    for_each_sum<Rows, gates>([&](int r, int v)
                                  RUNNEL_INLINE_LAMBDA { spilled[r * gates + v] = sums[r][v]; });
    finish_rows(stage, row, unit, Rows, spilled);
  } else {
    for_each_sum<Rows, UnitVectors>([&](int r, int u) RUNNEL_INLINE_LAMBDA {
      stage.finish(row + r, unit + u, &sums[r][u * gates]);
    });
  }
}

template <class Isa, class Format, class Stage>
RUNNEL_OUT_OF_LINE void sweep_rows(const Stage stage, const GateProduct<Format> product,
                                   bool backwards) {
  const UnitRange units = product.unit_vectors;
  constexpr int height = lesser(6, Isa::geometry.tile_rows[Stage::gates]);
  for (Index i = 0; i < units.count; ++i) {
    const Index unit = units.first + (backwards ? units.count - 1 - i : i);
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

/// Covers a product with tiles. Going `backwards` on every other step starts with the weights that
/// were read last, which a cache that is a little too small still holds.
template <class Isa, class Format, class Stage>
RUNNEL_INLINE void sweep(const Stage& stage, const GateProduct<Format>& product, bool backwards) {
  if constexpr (has_own_sweep<Format>) return Format::sweep(stage, product);
  const UnitRange units = product.unit_vectors;
  using Element = typename Format::Element;
  // Narrow weights are never sparse.
  if constexpr (sizeof(typename Format::Weight) == sizeof(Element)) {
    if (__builtin_expect(product.form != SparseForm::dense, 0)) {
      return sparse_sweep<Isa, Element>(
          stage,
          SparseProduct<Element>{product.inputs.first, product.inputs.row_stride, product.rows,
                                 product.weights, product.form, units.first, units.count});
    }
  }
  if (product.rows != 1) return sweep_rows<Isa>(stage, product, backwards);
  // One row has few sums, so a tile takes several unit vectors. Weights that come from beyond the
  // first cache arrive no faster than fewer sums take them, and sooner in fewer streams.
  constexpr int most = lesser<int>(4, divide_up(Isa::geometry.sums_in_flight, Stage::gates));
  constexpr Index step_bytes = Stage::gates * lanes<Isa> *
                               Multiplier<Isa, typename Format::Weight>::group *
                               sizeof(typename Format::Weight);
  constexpr Index far_bytes_in_flight = 256, near_bytes = 96 << 10;
  constexpr int fewest = lesser<int>(most, divide_up(far_bytes_in_flight, step_bytes));
  const bool is_far = units.count * product.depth * step_bytes >
                      near_bytes * Multiplier<Isa, typename Format::Weight>::group;
  const int width = is_far ? fewest : most;
  for (Index done = 0; done < units.count; done += width) {
    const auto count = static_cast<int>(lesser<Index>(width, units.count - done));
    const Index unit = units.first + (backwards ? units.count - done - count : done);
    with_constant<1, most>(count, [&](auto vectors) RUNNEL_INLINE_LAMBDA {
      gate_tile<Isa, 1, vectors.value>(stage, product, 0, unit);
    });
  }
}

/// Stores the input's products, with the bias.
template <class Isa, class Format, int Gates, bool HasBias>
struct StoreStage {
  static constexpr int gates = Gates;
  static constexpr bool has_gates = false;
  typename Format::template Sums<Gates> format;
  const float* bias;
  float* results;
  Index row_stride;

  RUNNEL_INLINE const float* addend(Index unit, int gate) const {
    alignas(64) static constexpr float zeros[lanes<Isa>] = {};
    return HasBias ? bias + (unit * Gates + gate) * lanes<Isa> : zeros;
  }
  RUNNEL_INLINE auto start(Index /*row*/, Index unit, int gate) const {
    return format.start(unit, gate, addend(unit, gate));
  }
  template <class Sum>
  RUNNEL_INLINE void finish(Index row, Index unit, const Sum* sums) const {
    float* to = results + row * row_stride + unit * Gates * lanes<Isa>;
    RUNNEL_UNROLL
    for (int gate = 0; gate < Gates; ++gate) {
      store_as<Isa>(to + gate * lanes<Isa>,
                    format.finish(unit, gate, addend(unit, gate), sums[gate]));
    }
  }
};

template <class Isa, class Format, Cell Kind, class Params>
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
    narrowed_ = workspace + layout.narrowed;
    hoisted_ = workspace + layout.hoisted;
    row_order_ = workspace + layout.row_order;
  }

  RUNNEL_INLINE void run() {
    if (p_.is_ragged) order().sort();
    load_state(hidden_, hidden_stride(), RecurrentParams::first_hidden, p_.state_stride[0],
               p_.hidden_size);
    if constexpr (Kind == Cell::lstm) {
      load_state(cell_, unit_stride(), RecurrentParams::first_cell, p_.state_stride[1], p_.units);
    }
    const Element* factors = as_factors(hidden_);
    for (Index first = 0; first < p_.steps; first += p_.block_steps) {
      const Index count = lesser(p_.block_steps, p_.steps - first);
      Format::has_options && !p_.has_input_weights ? interleave_inputs(first, count)
                                                   : hoist_inputs(first, count);
      const float* from_input = hoisted_;
      for (Index time = first; time < first + count; ++time) {
        const Index rows = order().rows_at(time);
        factors = step(time, rows, from_input, factors);
        from_input += rows * gates_stride();
      }
    }
    if constexpr (Kind == Cell::lstm) exchange(cell_, unit_stride());
    if (const Teammate* self = teammate(); self != nullptr && self->index > 0) return;
    store_state(RecurrentParams::last_hidden, p_.state_stride[2], hidden_, hidden_stride(),
                p_.hidden_size);
    if constexpr (Kind == Cell::lstm) {
      store_state(RecurrentParams::last_cell, p_.state_stride[3], cell_, unit_stride(), p_.units);
    }
  }

 private:
  using Element = typename Format::Element;
  using Weight = typename Format::Weight;
  using State = typename Format::State;
  static constexpr int gates = gate_count(Kind);
  static constexpr bool has_two_stages = Format::has_options && Format::inlines_standard_gates;
  /// Three peepholes, or one bias.
  static constexpr int constants_per_unit = Kind == Cell::lstm ? 3 : 1;

  template <class Phase, bool Standard>
  struct CellStage {
    static constexpr int gates = Phase::gates;
    static constexpr bool has_gates = true;
    const Params& p;
    typename Format::template Sums<gates> format;
    Units first;
    Index hidden_stride, unit_stride, gates_stride;
    RowOrder<Params> order;
    Index time;

    RUNNEL_INLINE Units units(Index row, Index unit) const {
      const Index lane = unit * lanes<Isa>;
      return {
          first.from_input + row * gates_stride + lane * RecurrentLayer::gates,
          first.constants + lane * constants_per_unit,
          first.hidden + row * hidden_stride + lane,
          first.next_hidden + row * hidden_stride + lane,
          first.cell + row * unit_stride + lane,
          first.second_input + row * unit_stride + lane,
          order.is_active(time, row),
          p.has_attention ? first.attention + order.source(row) * p.attention_stride[1] : nullptr};
    }
    RUNNEL_INLINE auto start(Index row, Index unit, int gate) const {
      return format.start(unit, gate, Phase::start(units(row, unit), gate));
    }
    template <class Sum>
    RUNNEL_INLINE void begin_finishing(Index row, Index unit, Sum* sums) const {
      const Units here = units(row, unit);
      RUNNEL_UNROLL
      for (int gate = 0; gate < gates; ++gate) {
        const Sum sum = format.finish(unit, gate, Phase::start(here, gate), sums[gate]);
        sums[gate] = gate < Phase::sigmoids ? Format::early_sigmoid(sum) : sum;
      }
    }
    template <class Sum>
    RUNNEL_INLINE void end_finishing(Index row, Index unit, const Sum* sums) const {
      Format::template run_gates<Phase, Standard>(p, units(row, unit), sums);
    }
    template <class Sum>
    RUNNEL_INLINE void finish(Index row, Index unit, const Sum* sums) const {
      Sum own[gates];
      RUNNEL_UNROLL
      for (int gate = 0; gate < gates; ++gate) own[gate] = sums[gate];
      begin_finishing(row, unit, own);
      end_finishing(row, unit, own);
    }
  };

  template <class T = float>
  RUNNEL_INLINE T* operand(int which) const {
    return static_cast<T*>(operands_[which]);
  }
  /// What turns the products with one of the weight matrices into gates' sums.
  template <int Gates>
  RUNNEL_INLINE auto sums_for(int weights) const {
    const int scaling = weights - RecurrentParams::input_weights + RecurrentParams::input_scaling;
    return Format::template Sums<Gates>::of(p_, operand(scaling));
  }
  RUNNEL_INLINE RowOrder<Params> order() const {
    return {p_, operand<Byte>(RecurrentParams::mask), row_order_};
  }
  RUNNEL_INLINE SparseForm form_of(int weights) const {
    return p_.forms[weights - RecurrentParams::input_weights];
  }
  RUNNEL_INLINE float* room() const {
    if constexpr (!has_own_sweep<Format>) return nullptr;
    return operand(RecurrentParams::workspace) + recurrent_workspace(p_, lanes<Isa>).size;
  }
  RUNNEL_INLINE Index unit_vectors() const { return divide_up(p_.units, lanes<Isa>); }
  RUNNEL_INLINE Index unit_stride() const { return unit_vectors() * lanes<Isa>; }
  RUNNEL_INLINE Index gates_stride() const { return gates * unit_stride(); }
  RUNNEL_INLINE Index hidden_stride() const {
    return divide_up(p_.hidden_size, lanes<Isa>) * lanes<Isa>;
  }

  /// Null unless threads share the layer's units. Each then has a whole workspace of its own.
  RUNNEL_INLINE const Teammate* teammate() const {
    if constexpr (!is_fixed<Params>) {
      if (p_.shares_units) return operand<Teammate>(RecurrentParams::operand_count);
    }
    return nullptr;
  }
  RUNNEL_INLINE static UnitRange part(Index vectors, int index, int count) {
    const Index first = vectors * index / count;
    return {first, vectors * (index + 1) / count - first};
  }
  RUNNEL_INLINE UnitRange own_part(Index vectors) const {
    const Teammate* self = teammate();
    return self == nullptr ? UnitRange{0, vectors} : part(vectors, self->index, self->count);
  }
  /// Completes rows of the workspace with the units that other threads have computed.
  RUNNEL_INLINE void exchange(float* rows, Index stride) const {
    if (const Teammate* self = teammate(); __builtin_expect(self != nullptr, 0)) {
      fetch_parts(*self, rows, stride);
    }
  }
  RUNNEL_OUT_OF_LINE void fetch_parts(const Teammate& self, float* rows, Index stride) const {
    const Index workspace = recurrent_workspace(p_, lanes<Isa>).size;
    self.meet(self.team);
    for (int other = 0; other < self.count; ++other) {
      const UnitRange units = part(stride / lanes<Isa>, other, self.count);
      for (Index row = 0; other != self.index && row < p_.batch; ++row) {
        float* to = rows + row * stride + units.first * lanes<Isa>;
        copy_floats<Isa>(to, to + (other - self.index) * workspace, units.count * lanes<Isa>);
      }
    }
    self.meet(self.team);
  }

  RUNNEL_INLINE void load_state(float* to, Index to_stride, int from, Index from_stride,
                                Index width) const {
    for (Index row = 0; row < p_.batch; ++row) {
      Format::load_state(to + row * to_stride,
                         operand<State>(from) + order().source(row) * from_stride, width);
    }
  }
  RUNNEL_INLINE void store_state(int to, Index to_stride, const float* from, Index from_stride,
                                 Index width) const {
    for (Index row = 0; row < p_.batch; ++row) {
      Format::store_state(operand<State>(to) + order().source(row) * to_stride,
                          from + row * from_stride, width);
    }
  }
  /// Rows of hidden state as a product reads them, valid until the next call.
  RUNNEL_INLINE const Element* as_factors(float* hidden) const {
    return Format::as_factors(p_, hidden, p_.batch * hidden_stride(), narrowed_);
  }

  /// Calls body(slot, input) for each row that a block's steps run. Returns their number.
  template <class Body>
  RUNNEL_INLINE Index for_each_input(Index first_step, Index steps, Body body) const {
    Index slot = 0;
    for (Index time = first_step; time < first_step + steps; ++time) {
      const Element* input = operand<Element>(RecurrentParams::input) + time * p_.input_stride[0];
      for (Index row = 0, rows = order().rows_at(time); row < rows; ++row)
        body(slot++, input + order().source(row) * p_.input_stride[1]);
    }
    return slot;
  }

  /// An input that is projected already needs only its bias, and its gates side by side.
  RUNNEL_OUT_OF_LINE void interleave_inputs(Index first_step, Index steps) const {
    const float* bias = operand(RecurrentParams::bias);
    for_each_input(first_step, steps, [&](Index slot, const Element* input) {
      float* to = hoisted_ + slot * gates_stride();
      for (Index unit = 0, at = 0; unit < p_.units; unit += lanes<Isa>) {
        for (int gate = 0; gate < gates; ++gate, at += lanes<Isa>)
          store<Isa>(to + at, load<Isa>(input + gate * p_.units + unit) + load<Isa>(bias + at));
      }
    });
  }

  /// One product if the block's rows are evenly spaced, else one along its longer side at a time.
  RUNNEL_OUT_OF_LINE void hoist_inputs(Index first_step, Index steps) const {
    Loop<2> rows = {p_.batch, {p_.input_stride[1], gates_stride()}};
    Loop<2> runs = {steps, {p_.input_stride[0], p_.batch * gates_stride()}};
    const Element* input =
        operand<Element>(RecurrentParams::input) + first_step * p_.input_stride[0];
    if (p_.is_ragged) {
      auto* gathered = reinterpret_cast<Element*>(operand(RecurrentParams::workspace) +
                                                  recurrent_workspace(p_, lanes<Isa>).gathered);
      constexpr Index per_word = sizeof(float) / sizeof(Element);
      rows.stride[0] = divide_up(p_.input_size, per_word) * per_word;
      rows.size = for_each_input(first_step, steps, [&](Index slot, const Element* row) {
        Format::copy(gathered + slot * rows.stride[0], row, p_.input_size);
      });
      runs.size = 1;
      input = gathered;
    } else if (runs.stride[0] == rows.size * rows.stride[0]) {
      rows.size *= steps;
      runs.size = 1;
    } else if (p_.block_steps > p_.batch) {
      const Loop<2> across_batch = rows;
      rows = runs;
      runs = across_batch;
    }
    for (Index run = 0; run < runs.size; ++run) {
      const StoreStage<Isa, Format, gates, true> stage = {
          sums_for<gates>(RecurrentParams::input_weights), operand(RecurrentParams::bias),
          hoisted_ + run * runs.stride[1], rows.stride[1]};
      sweep<Isa, Format>(stage,
                         {{input + run * runs.stride[0], rows.stride[0], p_.input_stride[2]},
                          operand<Weight>(RecurrentParams::input_weights),
                          p_.block_steps * p_.batch == 1 ? 1 : rows.size,
                          p_.input_size,
                          own_part(unit_vectors()),
                          form_of(RecurrentParams::input_weights),
                          room()},
                         false);
    }
  }

  template <class Phase>
  RUNNEL_INLINE void run_phase(const Units& first, Index time, Index rows, const Element* inputs,
                               int weights) const {
    specialise<has_two_stages ? 0 : 1, 1>(
        p_, [](const auto& q) { return q.standard || !has_two_stages; },
        [&](auto standard) RUNNEL_INLINE_LAMBDA {
          const CellStage<Phase, standard.value == 1> stage = {p_,
                                                               sums_for<Phase::gates>(weights),
                                                               first,
                                                               hidden_stride(),
                                                               unit_stride(),
                                                               gates_stride(),
                                                               order(),
                                                               time};
          sweep<Isa, Format>(stage,
                             {{inputs, hidden_stride(), 1},
                              operand<Weight>(weights),
                              rows,
                              p_.hidden_size,
                              own_part(unit_vectors()),
                              form_of(weights),
                              room()},
                             time % 2 == 1);
        });
  }

  RUNNEL_OUT_OF_LINE void project(Index rows) const {
    sweep<Isa, Format>(
        StoreStage<Isa, Format, 1, false>{sums_for<1>(RecurrentParams::second_weights), nullptr,
                                          next_hidden_, hidden_stride()},
        {{second_input_, unit_stride(), 1},
         operand<Weight>(RecurrentParams::second_weights),
         p_.is_ragged ? rows : p_.batch,
         p_.units,
         own_part(hidden_stride() / lanes<Isa>),
         form_of(RecurrentParams::second_weights)},
        false);
  }

  RUNNEL_INLINE void run_cell(Index time, Index rows, const float* from_input,
                              const Element* hidden) const {
    const bool has_second_phase = Kind == Cell::gru || p_.has_projection;
    const Units first = {
        from_input, operand(RecurrentParams::cell_constants),
        hidden_,    next_hidden_,
        cell_,      has_second_phase ? second_input_ : next_hidden_,
        true,       operand(RecurrentParams::attention) + time * p_.attention_stride[0]};

    constexpr int weights = RecurrentParams::recurrent_weights;
    if constexpr (Kind == Cell::rnn) {
      run_phase<RnnPhase<Isa>>(first, time, rows, hidden, weights);
    } else if constexpr (Kind == Cell::gru_linear_before_reset) {
      run_phase<LinearBeforeResetPhase<Isa>>(first, time, rows, hidden, weights);
    } else if constexpr (Kind == Cell::gru) {
      run_phase<GruGatesPhase<Isa>>(first, time, rows, hidden, weights);
      exchange(second_input_, unit_stride());
      run_phase<GruCandidatePhase<Isa>>(first, time, rows, as_factors(second_input_),
                                        RecurrentParams::second_weights);
    } else {
      run_phase<LstmPhase<Isa>>(first, time, rows, hidden, weights);
      if constexpr (Format::has_options) {
        if (p_.has_projection) {
          exchange(second_input_, unit_stride());
          project(rows);
        }
      }
    }
    exchange(next_hidden_, hidden_stride());
  }

  /// Runs the first `rows` rows. Returns the new hidden state's factors.
  RUNNEL_INLINE const Element* step(Index time, Index rows, const float* from_input,
                                    const Element* hidden) {
    if (p_.is_ragged || order().is_active(time, 0)) run_cell(time, rows, from_input, hidden);
    for (Index row = 0; p_.has_mask && row < p_.batch; ++row) {
      if (order().is_active(time, row)) continue;
      copy_floats<Isa>(next_hidden_ + row * hidden_stride(), hidden_ + row * hidden_stride(),
                       hidden_stride());
    }
    float* const finished = next_hidden_;
    next_hidden_ = hidden_;
    hidden_ = finished;
    const Element* factors = as_factors(hidden_);
    Element* sequence = operand<Element>(RecurrentParams::sequence) + time * p_.sequence_stride[0];
    for (Index row = 0; p_.has_sequence && row < p_.batch; ++row) {
      Format::copy(sequence + order().source(row) * p_.sequence_stride[1],
                   factors + row * hidden_stride(), p_.hidden_size);
    }
    return factors;
  }

  const Params& p_;
  Operands operands_;
  float* hidden_;
  float* next_hidden_;
  float* cell_;
  float* second_input_;
  float* narrowed_;
  float* hoisted_;
  float* row_order_;
};

template <class Isa, class Format, Cell Kind, class Params>
RUNNEL_OUT_OF_LINE void run_layer(const Params& p, Operands operands) {
  RecurrentLayer<Isa, Format, Kind, Params>(p, operands).run();
}

/// `Format` is FloatCells, NarrowCells or IntegerCells.
template <class Isa, class Format, class Params>
RUNNEL_INLINE void run_recurrent(const Params& p, Operands operands) {
  specialise<0, static_cast<int>(Cell::lstm)>(
      p, [](const auto& q) { return q.equations.cell; },
      [&](auto cell)
          RUNNEL_INLINE_LAMBDA { run_layer<Isa, Format, Cell{cell.value}>(p, operands); });
}

}  // namespace
}  // namespace runnel::kernels

#endif
