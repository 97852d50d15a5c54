// What a recurrent layer's tiles do with their sums.
#ifndef RUNNEL_KERNELS_CELL_STAGE_H
#define RUNNEL_KERNELS_CELL_STAGE_H

#include "gate_sweep.h"
#include "ragged.h"

namespace runnel::kernels {
namespace {

/// Runs a phase's equations on its sums. `Inlined` gates are the standard ones, and stay in
/// registers.
template <class Isa, class Format, class Phase, bool Inlined, class Params>
struct CellStage {
  static constexpr int gates = Phase::gates;
  static constexpr bool finishes_apart = !Inlined;
  /// An LSTM's three peepholes, or one bias.
  static constexpr int constants_per_unit = Phase::cell_gates == 4 ? 3 : 1;
  const Params& p;
  typename Format::template Sums<gates> format;
  Units first;
  Index hidden_stride, unit_stride, gates_stride;
  RowOrder<Params> order;
  Index time;

  RUNNEL_INLINE Units units(Index row, Index unit) const {
    const Index lane = unit * lanes<Isa>;
    return {
        first.from_input + row * gates_stride + lane * Phase::cell_gates,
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
  template <class ForEach>
  RUNNEL_INLINE void finish_in_passes(ForEach for_each) const {
    for_each([&](Index row, Index unit, auto* sums) RUNNEL_INLINE_LAMBDA {
      const Units here = units(row, unit);
      RUNNEL_UNROLL
      for (int gate = 0; gate < gates; ++gate) {
        const auto sum = format.finish(unit, gate, Phase::start(here, gate), sums[gate]);
        sums[gate] = gate < Phase::sigmoids ? Format::early_sigmoid(sum) : sum;
      }
    });
    specialise<Inlined || !Format::has_options ? 1 : 0, 1>(
        p, [](const auto& q) { return q.standard || Inlined; },
        [&](auto standard) RUNNEL_INLINE_LAMBDA {
          for_each([&](Index row, Index unit, const auto* sums) RUNNEL_INLINE_LAMBDA {
            Format::template run_gates<Phase, decltype(standard)::value == 1>(p, units(row, unit),
                                                                              sums);
          });
        });
  }
  template <class Sum>
  RUNNEL_INLINE void finish(Index row, Index unit, const Sum* sums) const {
    static_assert(!finishes_apart);
    Sum own[gates];
    RUNNEL_UNROLL
    for (int gate = 0; gate < gates; ++gate) own[gate] = sums[gate];
    finish_in_passes([&](auto pass) RUNNEL_INLINE_LAMBDA { pass(row, unit, own); });
  }
};

template <class Isa, class Format, class Params>
constexpr bool can_join<CellStage<Isa, Format, LstmPhase<Isa>, false, Params>> =
    sizeof(typename Format::Weight) == sizeof(float);

}  // namespace
}  // namespace runnel::kernels

#endif
