// The inner loops of sparse products, in any number format. Each sum takes its terms in the order
// of their columns, as a dense tile does, except in the forms along rows.
#ifndef RUNNEL_KERNELS_SPARSE_RUNS_H
#define RUNNEL_KERNELS_SPARSE_RUNS_H

#include "integer.h"
#include "params/sparse.h"
#include "quads.h"

namespace runnel::kernels {

/// An int32 weight that fits a byte.
enum class SmallWeight : int8_t {};

/// Some rows of inputs, and one chunk of weights.
struct SparseTile {
  /// ChunkSums for each row.
  void* sums;
  const void* inputs;
  Index row_stride;
  const uint32_t* packed;
  Index chunk;
  int rows;
  /// Of each row's sums, those that are wanted.
  int vectors;
};

namespace {

template <class Isa>
struct Multiplier<Isa, int32_t> {
  using Sum = IntVector<Isa>;
  using Factor = Sum;
  static constexpr int group = 1;

  RUNNEL_INLINE static Factor scalar(const int32_t* from) { return splat_int<Isa>(*from); }
  RUNNEL_INLINE static Factor vector(const int32_t* from) { return load_ints<Isa>(from); }
  RUNNEL_INLINE static Sum add(Sum sum, Factor a, Factor b) {
    using Wrapping = typename UnsignedLanes<Isa>::Type;
    return reinterpret<Sum>(reinterpret<Wrapping>(sum) +
                            reinterpret<Wrapping>(multiply_low<Isa>(a, b)));
  }
};

template <class Isa>
struct Multiplier<Isa, SmallWeight> : Multiplier<Isa, int32_t> {
  RUNNEL_INLINE static IntVector<Isa> vector(const SmallWeight* from) {
    return widen_bytes<Isa>(from);
  }
};

/// Loads are scarce enough that four columns are read at once.
RUNNEL_INLINE const Byte* word_at(const void* inputs, const uint16_t* columns, int which) {
  const auto four = read_aligned<uint64_t>(columns + which / 4 * 4);
  return static_cast<const Byte*>(inputs) +
         4 * Index{static_cast<uint16_t>(four >> (which % 4 * 16))};
}

/// Four bytes from each lane's own column. On the cores measured, plain loads are twice as fast as
/// a gather instruction.
template <class Isa, int... Lane>
RUNNEL_INLINE IntVector<Isa> load_scattered(const void* inputs, const uint16_t* columns,
                                            Sequence<Lane...> /*lanes*/) {
  return IntVector<Isa>{read<int32_t>(word_at(inputs, columns, Lane))...};
}

/// Four bytes for each four lanes.
template <class Isa, int Quad = lanes<Isa> / 4 - 1, int... Lane>
RUNNEL_INLINE IntVector<Isa> load_posts(const void* inputs, const uint16_t* columns,
                                        Sequence<Lane...> all) {
  const auto own = splat_int<Isa>(read<int32_t>(word_at(inputs, columns, Quad)));
  if constexpr (Quad == 0) {
    return own;
  } else {
    return __builtin_shufflevector(load_posts<Isa, Quad - 1>(inputs, columns, all), own,
                                   (Lane / 4 == Quad ? Lane + lanes<Isa> : Lane)...);
  }
}

/// Four adjacent inputs for each four lanes.
template <class Isa>
RUNNEL_INLINE IntVector<Isa> load_quads(const void* inputs, const uint16_t* columns) {
  return Isa::load_quads([&](int quad)
                             RUNNEL_INLINE_LAMBDA { return word_at(inputs, columns, quad); });
}

/// The inputs of four steps, from four adjacent columns.
template <class Isa>
RUNNEL_INLINE void load_four_steps(IntVector<Isa> (&steps)[4], const void* inputs,
                                   const uint16_t* columns) {
  constexpr LaneNumbers<Isa> all;
  const auto x = load_quads<Isa>(inputs, columns);
  steps[0] = shuffle_quads<0, 0, 0, 0>(x, x, all);
  steps[1] = shuffle_quads<1, 1, 1, 1>(x, x, all);
  steps[2] = shuffle_quads<2, 2, 2, 2>(x, x, all);
  steps[3] = shuffle_quads<3, 3, 3, 3>(x, x, all);
}

/// Adds all the lanes of parts[i] to the lane of `sums` at places[i].
template <class Isa, class Sum>
RUNNEL_INLINE void add_totals(Sum* sums, const uint8_t (&places)[4], const Sum (&parts)[4]) {
  using Number = decltype(first_lane<Isa>(*sums));
  constexpr LaneNumbers<Isa> all;
  const auto in_pairs = [&](Sum a, Sum b) RUNNEL_INLINE_LAMBDA {
    return shuffle_quads<0, 2, 4, 6>(a, b, all) + shuffle_quads<1, 3, 5, 7>(a, b, all);
  };
  Sum totals = in_pairs(in_pairs(parts[0], parts[1]), in_pairs(parts[2], parts[3]));
  if constexpr (lanes<Isa> > 8) totals += swap_lanes<8>(totals, all);
  if constexpr (lanes<Isa> > 4) totals += swap_lanes<4>(totals, all);
  RUNNEL_UNROLL
  for (int i = 0; i < 4; ++i) {
    Number* sum = reinterpret_cast<Number*>(sums) + places[i];
    write_aligned(sum, read_aligned<Number>(sum) + totals[i]);
  }
}

/// The inputs of an entry.
template <class Isa, class Weight, SparseForm Form, class Input>
RUNNEL_INLINE auto sparse_factor(const Input* inputs, const uint16_t* columns,
                                 const int8_t* picks) {
  using Times = Multiplier<Isa, Weight>;
  const auto as_factor = [](IntVector<Isa> words) RUNNEL_INLINE_LAMBDA {
    if constexpr (sizeof(Input) == 1) {
      return Times::scalars(words);
    } else {
      return reinterpret<typename Times::Factor>(words);
    }
  };
  const Input* first = inputs + Index{*columns} * Times::group;
  if constexpr (Form == SparseForm::shared) {
    return Times::scalar(first);
  } else if constexpr (Form == SparseForm::window) {
    return as_factor(Isa::pick_from_two(first, Isa::widen_bytes(picks)));
  } else if constexpr (Form == SparseForm::posts) {
    return as_factor(load_posts<Isa>(inputs, columns, LaneNumbers<Isa>{}));
  } else if constexpr (Form == SparseForm::strips) {
    return as_factor(load_quads<Isa>(inputs, columns));
  } else if constexpr (Form == SparseForm::spans || Form == SparseForm::batched) {
    return load<Isa>(first);
  } else {
    return as_factor(load_scattered<Isa>(inputs, columns, LaneNumbers<Isa>{}));
  }
}

template <class Isa, class Weight>
using ChunkSums = typename Multiplier<Isa, Weight>::Sum[max_chunk_vectors];

/// In the batched form, `Rows` counts vectors of rows.
template <class Isa, class Weight, SparseForm Form, int Rows, class Input>
RUNNEL_OUT_OF_LINE void add_runs(const SparseTile& tile) {
  using Times = Multiplier<Isa, Weight>;
  using Sum = typename Times::Sum;
  constexpr bool is_batched = Form == SparseForm::batched;
  constexpr Index entry_weights = entry_lanes(Form, lanes<Isa>) * Times::group;
  constexpr int depth = steps_per_read(Form);
  constexpr Index entry_columns = step_columns(Form, lanes<Isa>);
  constexpr Index entry_picks = Form == SparseForm::window ? lanes<Isa> : 0;
  constexpr Index sums_stride = max_chunk_vectors * (is_batched ? lanes<Isa> : 1);
  auto* const first_sum = static_cast<Sum*>(tile.sums);
  const auto* const inputs = static_cast<const Input*>(tile.inputs);
  const Index row_stride = is_batched ? lanes<Isa> : tile.row_stride;
  const uint32_t* const packed = tile.packed;
  const SparseHeader header = *reinterpret_cast<const SparseHeader*>(packed);
  const auto* first_runs = packed + sizeof header / sizeof *packed;
  const auto* runs = reinterpret_cast<const SparseRun*>(packed + header.runs);
  const SparseRun* const end = runs + first_runs[tile.chunk + 1];
  for (const SparseRun* run = runs + first_runs[tile.chunk]; run != end; ++run) {
    const Index entry = static_cast<Index>(run->first_step) * run_vectors;
    const auto* weights =
        reinterpret_cast<const Weight*>(packed + header.weights) + entry * entry_weights;
    const auto* columns =
        reinterpret_cast<const uint16_t*>(packed + header.columns) + entry / depth * entry_columns;
    const auto* picks =
        reinterpret_cast<const int8_t*>(packed + header.picks) + entry * entry_picks;
    const Input* first = inputs + static_cast<Index>(run->first_column) * Times::group;
    // GCC would otherwise add the run's first column to each of the others.
    __asm__("" : "+r"(first));

    // A copy, which no store of a sum can be thought to change.
    const SparseRun done = *run;
    const auto place = [&](int r, int v) RUNNEL_INLINE_LAMBDA {
      return first_sum + Index{done.vectors[v]} + r * sums_stride;
    };

    Sum sums[Rows][run_vectors];
    for_each_sum<Rows, run_vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
      sums[r][v] = is_along_rows(Form) ? Sum{} : read_aligned<Sum>(place(r, v));
    });
    for (uint32_t steps = run->steps; steps > 0; steps -= depth) {
      RUNNEL_UNROLL
      for (int v = 0; v < run_vectors; ++v) {
        typename Times::Factor factors[depth];
        RUNNEL_UNROLL
        for (int step = 0; step < depth; ++step) {
          const Weight* own = weights + (step * run_vectors + v) * entry_weights;
          if constexpr (is_batched) {
            factors[step] = Times::scalar(own);
          } else {
            factors[step] = Times::vector(own);
          }
        }
        RUNNEL_UNROLL
        for (int r = 0; r < Rows; ++r) {
          const Input* row = first + r * row_stride;
          if constexpr (depth == 1) {
            sums[r][v] = Times::add(
                sums[r][v], sparse_factor<Isa, Weight, Form>(row, columns, picks), factors[0]);
          } else {
            IntVector<Isa> words[depth];
            load_four_steps<Isa>(words, row, columns);
            RUNNEL_UNROLL
            for (int step = 0; step < depth; ++step)
              sums[r][v] = Times::add(sums[r][v], reinterpret<typename Times::Factor>(words[step]),
                                      factors[step]);
          }
        }
        columns += entry_columns;
        picks += entry_picks;
      }
      weights += depth * run_vectors * entry_weights;
    }
    if constexpr (is_along_rows(Form)) {
      RUNNEL_UNROLL
      for (int r = 0; r < Rows; ++r)
        add_totals<Isa>(first_sum + r * sums_stride, done.vectors, sums[r]);
    } else {
      for_each_sum<Rows, run_vectors>(
          [&](int r, int v) RUNNEL_INLINE_LAMBDA { write_aligned(place(r, v), sums[r][v]); });
    }
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
