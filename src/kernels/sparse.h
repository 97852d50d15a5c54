// Products with sparse weights, for dense and recurrent layers in any number format. Each sum takes
// its terms in the order of their columns, as a dense tile does, except in the forms along rows.
#ifndef RUNNEL_KERNELS_SPARSE_H
#define RUNNEL_KERNELS_SPARSE_H

#include "params/sparse.h"
#include "tile.h"

namespace runnel::kernels {
namespace {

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

/// In each four lanes, the same choice among those of a (0 to 3) and b (4 to 7).
template <int... Which, class Words, int... Lane>
RUNNEL_INLINE Words shuffle_quads(Words a, Words b, Sequence<Lane...> /*lanes*/) {
  constexpr int which[] = {Which...};
  return __builtin_shufflevector(
      a, b, (Lane / 4 * 4 + which[Lane % 4] % 4 + which[Lane % 4] / 4 * sizeof...(Lane))...);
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

/// Adds all the lanes of parts[i] to sums[places[i]].
template <class Isa>
RUNNEL_INLINE void add_totals(float* sums, const uint8_t (&places)[4],
                              const Vector<Isa> (&parts)[4]) {
  constexpr LaneNumbers<Isa> all;
  const auto in_pairs = [&](Vector<Isa> a, Vector<Isa> b) RUNNEL_INLINE_LAMBDA {
    return shuffle_quads<0, 2, 4, 6>(a, b, all) + shuffle_quads<1, 3, 5, 7>(a, b, all);
  };
  Vector<Isa> totals = in_pairs(in_pairs(parts[0], parts[1]), in_pairs(parts[2], parts[3]));
  if constexpr (lanes<Isa> > 8) totals += swap_lanes<8>(totals, all);
  if constexpr (lanes<Isa> > 4) totals += swap_lanes<4>(totals, all);
  RUNNEL_UNROLL
  for (int i = 0; i < 4; ++i) sums[places[i]] += totals[i];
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
  } else if constexpr (Form == SparseForm::strips) {
    return as_factor(load_quads<Isa>(inputs, columns));
  } else if constexpr (Form == SparseForm::spans) {
    return Times::vector(first);
  } else {
    return as_factor(load_scattered<Isa>(inputs, columns, LaneNumbers<Isa>{}));
  }
}

template <class Isa, class Weight>
using ChunkSums = typename Multiplier<Isa, Weight>::Sum[max_chunk_vectors];

/// Adds the terms of one chunk to its sums.
template <class Isa, class Weight, SparseForm Form, int Rows, class Input>
RUNNEL_OUT_OF_LINE void add_runs(ChunkSums<Isa, Weight>* chunk_sums, const Input* inputs,
                                 Index row_stride, const uint32_t* packed, Index chunk) {
  using Times = Multiplier<Isa, Weight>;
  constexpr Index entry_weights = lanes<Isa> * Times::group;
  constexpr int depth = steps_per_read(Form);
  constexpr Index entry_columns = step_columns(Form, lanes<Isa>);
  constexpr Index entry_picks = Form == SparseForm::window ? lanes<Isa> : 0;
  const auto& header = *reinterpret_cast<const SparseHeader*>(packed);
  const auto* first_runs = reinterpret_cast<const uint32_t*>(&header + 1);
  const auto* runs = reinterpret_cast<const SparseRun*>(packed + header.runs);
  const SparseRun* const end = runs + first_runs[chunk + 1];
  for (const SparseRun* run = runs + first_runs[chunk]; run != end; ++run) {
    const Index entry = static_cast<Index>(run->first_step) * run_vectors;
    const auto* weights =
        reinterpret_cast<const Weight*>(packed + header.weights) + entry * entry_weights;
    const auto* columns =
        reinterpret_cast<const uint16_t*>(packed + header.columns) + entry / depth * entry_columns;
    const auto* picks =
        reinterpret_cast<const int8_t*>(packed + header.picks) + entry * entry_picks;
    const Input* first = inputs + static_cast<Index>(run->first_column) * Times::group;

    typename Times::Sum sums[Rows][run_vectors];
    for_each_sum<Rows, run_vectors>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
      sums[r][v] = is_along_rows(Form) ? typename Times::Sum{} : chunk_sums[r][run->vectors[v]];
    });
    for (uint32_t steps = run->steps; steps > 0; steps -= depth) {
      RUNNEL_UNROLL
      for (int v = 0; v < run_vectors; ++v) {
        typename Times::Factor factors[depth];
        RUNNEL_UNROLL
        for (int step = 0; step < depth; ++step)
          factors[step] = Times::vector(weights + (step * run_vectors + v) * entry_weights);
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
      const SparseRun done = *run;
      RUNNEL_UNROLL
      for (int r = 0; r < Rows; ++r)
        add_totals<Isa>(reinterpret_cast<float*>(chunk_sums[r]), done.vectors, sums[r]);
    } else {
      for_each_sum<Rows, run_vectors>(
          [&](int r, int v) RUNNEL_INLINE_LAMBDA { chunk_sums[r][run->vectors[v]] = sums[r][v]; });
    }
  }
}

template <class Input>
constexpr Type input_type = sizeof(Input) == 1  ? Type::i8
                            : Input(1) / 2 == 0 ? Type::i32
                                                : Type::f32;

/// Rows of adjacent inputs times sparse weights, for `units` unit vectors from `first_unit`.
template <class Input>
struct SparseProduct {
  const Input* inputs;
  Index row_stride;
  Index rows;
  const void* packed;
  SparseForm form;
  Index first_unit;
  Index units;
};

/// The stage is that of a recurrent layer's `gate_tile`. In a bundle the form is a constant,
/// so the others are dropped.
template <class Isa, class Weight, class Stage, class Input>
RUNNEL_INLINE void sparse_sweep(const Stage& stage, const SparseProduct<Input>& product) {
  constexpr int gates = Stage::gates;
  constexpr int width = chunk_units(gates);
  const int height = sparse_tile_rows(Isa::geometry, product.form);
  const Index end_unit = product.first_unit + product.units;
  ChunkSums<Isa, Weight> sums[sparse_tile_rows(Isa::geometry, SparseForm::shared)];

  for (Index chunk = product.first_unit / width; chunk * width < end_unit; ++chunk) {
    const Index origin = chunk * width;
    const Index first = product.first_unit > origin ? product.first_unit : origin;
    const Index end = lesser(end_unit, origin + width);
    for (Index row = 0; row < product.rows; row += height) {
      const auto rows = static_cast<int>(lesser<Index>(height, product.rows - row));
      const auto for_each_unit = [&](auto body) RUNNEL_INLINE_LAMBDA {
        for (int r = 0; r < rows; ++r) {
          for (Index unit = first; unit < end; ++unit)
            body(row + r, unit, &sums[r][(unit - origin) * gates]);
        }
      };
      // The runs also cover vectors past the last one, and those of other threads.
      for (int r = 0; r < rows && end - first < width; ++r) {
        RUNNEL_UNROLL
        for (auto& sum : sums[r]) sum = typename Multiplier<Isa, Weight>::Sum{};
      }
      for_each_unit([&](Index r, Index unit, auto* own) RUNNEL_INLINE_LAMBDA {
        RUNNEL_UNROLL
        for (int gate = 0; gate < gates; ++gate) own[gate] = stage.start(r, unit, gate);
      });
      with_constant<1, sparse_form_count - 1>(
          static_cast<int>(product.form), [&](auto which) RUNNEL_INLINE_LAMBDA {
            constexpr auto form = SparseForm{which.value};
            if constexpr (has_form(Isa::geometry, form, input_type<Input>)) {
              with_constant<1, sparse_tile_rows(Isa::geometry, form)>(
                  rows, [&](auto count) RUNNEL_INLINE_LAMBDA {
                    add_runs<Isa, Weight, SparseForm{decltype(which)::value}, count.value>(
                        sums, product.inputs + row * product.row_stride, product.row_stride,
                        static_cast<const uint32_t*>(product.packed), chunk);
                  });
            }
          });
      for_each_unit([&](Index r, Index unit, const auto* own)
                        RUNNEL_INLINE_LAMBDA { stage.finish(r, unit, own); });
    }
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
