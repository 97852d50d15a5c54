// One driver for every recurrent cell and number format. Input products are hoisted out of the time
// loop in blocks, and a cell's equations run on each tile of recurrent products as it is finished.
#ifndef RUNNEL_KERNELS_RECURRENT_DRIVER_H
#define RUNNEL_KERNELS_RECURRENT_DRIVER_H

#include "cell_stage.h"
#include "integer.h"
#include "params/recurrent.h"
#include "params/team.h"
#include "plain_row.h"

namespace runnel::kernels {
namespace {

#ifdef RUNNEL_JIT
template <class Params>
constexpr bool runs_in_engine = true;
#else
template <class Params>
constexpr bool runs_in_engine = !is_fixed<Params>;
#endif

/// For the cells from `First` to `Last`.
template <class Isa, class Format, int First, int Last, class Params>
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
    room_ = workspace + layout.room;
  }

  RUNNEL_INLINE void run() {
    if (p_.is_ragged) order().sort();
    load_state(hidden_, hidden_stride(), RecurrentParams::first_hidden, p_.state_stride[0],
               p_.hidden_size);
    if (is_lstm()) {
      load_state(cell_, unit_stride(), RecurrentParams::first_cell, p_.state_stride[1], p_.units);
    }
    const Element* factors = as_factors(hidden_);
    for (Index first = 0; first < p_.steps; first += p_.block_steps) {
      const Index count = lesser(p_.block_steps, p_.steps - first);
      if (Format::has_options && !p_.has_input_weights) {
        interleave_inputs(first, count);
      } else if (!inputs_in_tiles && !joins_products()) {
        hoist_inputs(first, count);
      }
      const float* from_input = hoisted_;
      for (Index time = first; time < first + count; ++time) {
        const Index rows = order().rows_at(time);
        factors = step(time, rows, from_input, factors);
        from_input += rows * gates_stride();
      }
    }
    if (is_lstm()) exchange(cell_, unit_stride());
    if (const Teammate* self = teammate(); self != nullptr && self->index > 0) return;
    store_state(RecurrentParams::last_hidden, p_.state_stride[2], hidden_, hidden_stride(),
                p_.hidden_size);
    if (is_lstm()) {
      store_state(RecurrentParams::last_cell, p_.state_stride[3], cell_, unit_stride(), p_.units);
    }
  }

 private:
  using Element = typename Format::Element;
  using Weight = typename Format::Weight;
  using State = typename Format::State;
  static constexpr bool inlines_gates =
      Format::inlines_standard_gates && (is_fixed<Params> || __is_base_of(PlainRowParams, Params));
  /// Where there are caches, each tile of such a step takes its input's products as it goes, so
  /// that all the weights are walked once, in either direction.
  static constexpr bool inputs_in_tiles = inlines_gates && Isa::geometry.hoisted_rows > 1 &&
                                          is_known_unhoisted<Params>();

  /// Where hoisting would spare few reads of the weights, the sums of an LSTM's batch stay in
  /// registers from one product to the next. They take their terms in the same order.
  RUNNEL_INLINE bool joins_products() const {
    const bool hoists_little = p_.block_steps == 1 || 2 * p_.batch >= Isa::geometry.hoisted_rows;
    return sizeof(Weight) == sizeof(float) && is_lstm() && p_.batch > 1 && hoists_little &&
           p_.has_input_weights && !p_.is_ragged && p_.forms[0] == SparseForm::dense &&
           p_.forms[1] == SparseForm::dense;
  }

  RUNNEL_INLINE Cell kind() const { return First == Last ? Cell{First} : p_.equations.cell; }
  RUNNEL_INLINE int gates() const { return gate_count(kind()); }
  RUNNEL_INLINE bool is_lstm() const { return kind() == Cell::lstm; }
  template <class Body>
  RUNNEL_INLINE void with_cell(Body body) const {
    with_constant<First, Last>(static_cast<int>(kind()), body);
  }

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
  /// Direction alternates from step to step, and in the engine from one call to the next.
  RUNNEL_INLINE bool goes_backwards(Index time) const {
    const Index earlier =
        runs_in_engine<Params> ? *operand<Byte>(RecurrentParams::runs) * p_.steps : 0;
    return (earlier + time) % 2 == 1;
  }
  RUNNEL_INLINE Index unit_vectors() const { return divide_up(p_.units, lanes<Isa>); }
  RUNNEL_INLINE Index unit_stride() const { return unit_vectors() * lanes<Isa>; }
  RUNNEL_INLINE Index gates_stride() const { return gates() * unit_stride(); }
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
        for (int gate = 0; gate < gates(); ++gate, at += lanes<Isa>)
          store<Isa>(to + at, load<Isa>(input + gate * p_.units + unit) + load<Isa>(bias + at));
      }
    });
  }

  template <int Gates>
  RUNNEL_INLINE auto input_stage(float* results, Index row_stride) const {
    // Scaling the sums is worth a copy in each of the engine's tiles only where products are cheap.
    constexpr bool is_apart = !is_fixed<Params> && sizeof(Weight) < sizeof(float) &&
                              !(sizeof(Element) == 1 && has_byte_products<Isa>);
    return StoreStage<Isa, Format, Gates, true, is_apart>{
        sums_for<Gates>(RecurrentParams::input_weights), operand(RecurrentParams::bias), results,
        row_stride};
  }
  RUNNEL_INLINE GateProduct<Format> input_product(const Element* first, Index row_stride,
                                                  Index rows) const {
    return {{first, row_stride, p_.input_stride[2]},
            operand<Weight>(RecurrentParams::input_weights),
            rows,
            p_.input_size,
            own_part(unit_vectors()),
            form_of(RecurrentParams::input_weights),
            room_};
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
      with_cell([&](auto cell) RUNNEL_INLINE_LAMBDA {
        cover(input_stage<gate_count(Cell{cell.value})>(hoisted_ + run * runs.stride[1],
                                                        rows.stride[1]),
              input_product(input + run * runs.stride[0], rows.stride[0],
                            p_.block_steps * p_.batch == 1 ? 1 : rows.size),
              false);
      });
    }
  }

  /// A bundle's sizes are constants only where the sweep is inlined.
  template <class Stage>
  RUNNEL_INLINE static void cover(const Stage& stage, const GateProduct<Format>& product,
                                  bool backwards) {
    if constexpr (is_fixed<Params>) {
      sweep<Isa, Format>(stage, product, backwards);
    } else {
      sweep_apart<Isa, Format>(stage, product, backwards);
    }
  }

  template <class Phase, int Weights = RecurrentParams::recurrent_weights>
  RUNNEL_INLINE void run_phase(const Units& first, Index time, Index rows,
                               const Element* inputs) const {
    const bool joins = Phase::gates == 4 && joins_products();
    const auto stage = [&](auto inlined) RUNNEL_INLINE_LAMBDA {
      return CellStage<Isa, Format, Phase, inlined.value == 1, Params>{
          p_,
          sums_for<Phase::gates>(Weights),
          first,
          hidden_stride(),
          unit_stride(),
          joins ? 0 : gates_stride(),
          order(),
          time};
    };
    const auto of_input = [&]() RUNNEL_INLINE_LAMBDA {
      return input_product(operand<Element>(RecurrentParams::input) + time * p_.input_stride[0],
                           p_.input_stride[1], rows);
    };
    GateProduct<Format> product = {
        {inputs, hidden_stride(), 1}, operand<Weight>(Weights), rows, p_.hidden_size,
        own_part(unit_vectors()),     form_of(Weights),         room_};
    if constexpr (inlines_gates) {
      const auto take_inputs = [&]([[maybe_unused]] Index unit, auto count) RUNNEL_INLINE_LAMBDA {
        if constexpr (inputs_in_tiles && Weights == RecurrentParams::recurrent_weights) {
          gate_tile<Isa, 1, count.value>(input_stage<Phase::cell_gates>(hoisted_, 0), of_input(), 0,
                                         unit);
        }
      };
      if (p_.standard && rows == 1 && product.form == SparseForm::dense)
        return sweep_row<Isa>(stage(Constant<1>{}), product, goes_backwards(time), take_inputs,
                              inputs_in_tiles ? p_.input_size : 0);
    }
    GateProduct<Format> joined;
    if (joins) product.joined = &(joined = of_input());
    cover(stage(Constant < is_fixed<Params> && !Format::has_options > {}), product,
          goes_backwards(time));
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
         form_of(RecurrentParams::second_weights),
         room_},
        false);
  }

  template <Cell Kind>
  RUNNEL_INLINE void run_cell(Index time, Index rows, const float* from_input,
                              const Element* hidden) const {
    const bool has_second_phase = Kind == Cell::gru || p_.has_projection;
    const Units first = {joins_products() ? operand(RecurrentParams::bias) : from_input,
                         operand(RecurrentParams::cell_constants),
                         hidden_,
                         next_hidden_,
                         cell_,
                         has_second_phase ? second_input_ : next_hidden_,
                         true,
                         operand(RecurrentParams::attention) + time * p_.attention_stride[0]};

    if constexpr (Kind == Cell::rnn) {
      run_phase<RnnPhase<Isa>>(first, time, rows, hidden);
    } else if constexpr (Kind == Cell::gru_linear_before_reset) {
      run_phase<LinearBeforeResetPhase<Isa>>(first, time, rows, hidden);
    } else if constexpr (Kind == Cell::gru) {
      run_phase<GruGatesPhase<Isa>>(first, time, rows, hidden);
      exchange(second_input_, unit_stride());
      run_phase<GruCandidatePhase<Isa>, RecurrentParams::second_weights>(first, time, rows,
                                                                         as_factors(second_input_));
    } else {
      run_phase<LstmPhase<Isa>>(first, time, rows, hidden);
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
    with_cell([&](auto cell) RUNNEL_INLINE_LAMBDA {
      if (p_.is_ragged || order().is_active(time, 0))
        run_cell<Cell{cell.value}>(time, rows, from_input, hidden);
    });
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
    const bool rows_adjoin = p_.batch > 1 && !p_.is_ragged && p_.hidden_size == hidden_stride() &&
                             p_.sequence_stride[1] == hidden_stride();
    const Index run = rows_adjoin ? p_.batch : 1;
    for (Index row = 0; p_.has_sequence && row < p_.batch; row += run) {
      Format::copy(sequence + order().source(row) * p_.sequence_stride[1],
                   factors + row * hidden_stride(), run * p_.hidden_size);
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
  float* room_;
};

template <class Isa, class Format, int First, int Last, class Params>
RUNNEL_OUT_OF_LINE void run_layer(const Params& p, Operands operands) {
  RecurrentLayer<Isa, Format, First, Last, Params>(p, operands).run();
}

/// `Format` is FloatCells, NarrowCells or IntegerCells.
template <class Isa, class Format, class Params>
RUNNEL_INLINE void run_recurrent(const Params& p, Operands operands) {
  constexpr int last = static_cast<int>(Cell::lstm);
  const auto run_own_copy = [&](const auto& known) RUNNEL_INLINE_LAMBDA {
    specialise<0, last>(
        known, [](const auto& q) { return q.equations.cell; },
        [&](auto cell) RUNNEL_INLINE_LAMBDA {
          run_layer<Isa, Format, cell.value, cell.value>(known, operands);
        });
  };
  if constexpr (is_fixed<Params>) {
    run_own_copy(p);
  } else {
    // The portable products are too slow for this copy to gain anything.
    if constexpr (Format::inlines_standard_gates &&
                  Isa::geometry.sums_in_flight > portable_geometry.sums_in_flight) {
      if (is_unhoisted(p)) return run_own_copy(UnhoistedParams{{p}});
    }
    if constexpr (Format::inlines_standard_gates) {
      if (is_plain_row(p)) return run_own_copy(PlainRowParams{p});
    }
    run_layer<Isa, Format, 0, last>(p, operands);
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
