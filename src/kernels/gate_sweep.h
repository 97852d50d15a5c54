// Covers one product of a recurrent layer with tiles, each of which holds every gate of its units.
#ifndef RUNNEL_KERNELS_GATE_SWEEP_H
#define RUNNEL_KERNELS_GATE_SWEEP_H

#include "cells.h"
#include "sparse.h"
#include "stage.h"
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
  /// The end of the workspace, for a format or sparse weights that have asked for more.
  float* room = nullptr;
  /// Another product of the same rows and gates, whose terms the sums take first. Only for several
  /// rows of a stage that `can_join`.
  const GateProduct* joined = nullptr;
};

template <class Stage>
constexpr bool can_join = false;

/// Whether Format::sweep covers a product in its own way.
template <class Format>
constexpr bool has_own_sweep = false;
/// Whether Format::multiply gives a tile's sums, from what Format::prepare made of the rows.
template <class Format>
constexpr bool has_own_tiles = false;

template <class Isa, class Format>
using SumOf = typename Multiplier<Isa, typename Format::Weight>::Sum;

/// The sums of a stage that finishes apart go to `waiting`. A tile has one row or one unit vector.
template <class Isa, int Rows, int UnitVectors, bool Joins = false, class Stage, class Format>
RUNNEL_INLINE void gate_tile(const Stage& stage, const GateProduct<Format>& product, Index row,
                             Index unit, [[maybe_unused]] SumOf<Isa, Format>* waiting = nullptr) {
  using T = typename Format::Weight;
  constexpr int gates = Stage::gates;
  constexpr int group = Multiplier<Isa, T>::group;
  constexpr Index panel_width = gates * lanes<Isa> * group;
  typename Multiplier<Isa, T>::Sum sums[Rows][UnitVectors * gates];
  if constexpr (has_own_tiles<Format>) {
    Format::template multiply<UnitVectors == 1, gates>(product, row, unit, Rows * UnitVectors,
                                                       &sums[0][0]);
  } else {
    for_each_sum<Rows, UnitVectors * gates>([&](int r, int v) RUNNEL_INLINE_LAMBDA {
      sums[r][v] = stage.start(row + r, unit + v / gates, v % gates);
    });
    for (const auto* part = Joins && product.joined ? product.joined : &product;; part = &product) {
      auto inputs = part->inputs;
      inputs.depth_stride *= group;
      inputs.first += row * inputs.row_stride;
      const Index depth = divide_up(part->depth, group);
      const Index panel_size = depth * panel_width;
      accumulate<Isa, T, gates>(
          sums, inputs, {part->weights + unit * panel_size, panel_width, panel_size}, depth);
      if (!Joins || part == &product) break;
    }
  }
  for_each_sum<Rows, UnitVectors>([&](int r, int u) RUNNEL_INLINE_LAMBDA {
    if constexpr (Stage::finishes_apart) {
      RUNNEL_UNROLL
      for (int gate = 0; gate < gates; ++gate)
        waiting[(r + u) * gates + gate] = sums[r][u * gates + gate];
    } else {
      stage.finish(row + r, unit + u, &sums[r][u * gates]);
    }
  });
}

/// All that a tile of narrow weights needs of a stage that finishes apart: its sums are scaled
/// before the stage's terms are added.
template <class Isa, class Format, int Gates>
struct BareStage {
  static constexpr int gates = Gates;
  static constexpr bool finishes_apart = true;
  typename Format::template Sums<Gates> format;

  RUNNEL_INLINE auto start(Index /*row*/, Index unit, int gate) const {
    return format.start(unit, gate, nullptr);
  }
};

template <class Stage, class Format>
constexpr bool shares_tiles = Stage::finishes_apart && sizeof(typename Format::Weight) < 4;

/// A tile of `count` rows or unit vectors. Every stage with as many gates shares this code.
template <class Isa, bool AreRows, int Most, class Format, int Gates>
RUNNEL_OUT_OF_LINE void shared_tile(BareStage<Isa, Format, Gates> stage,
                                    const GateProduct<Format>& product, Index row, Index unit,
                                    Index count, SumOf<Isa, Format>* waiting) {
  if constexpr (has_own_tiles<Format>) {
    Format::template multiply<AreRows, Gates>(product, row, unit, count, waiting);
  } else {
    with_constant<1, Most>(static_cast<int>(count), [&](auto size) RUNNEL_INLINE_LAMBDA {
      gate_tile<Isa, AreRows ? size.value : 1, AreRows ? 1 : size.value>(stage, product, row, unit,
                                                                         waiting);
    });
  }
}

/// The last two tiles share their rows, since a very short tile runs at a fraction of the rate.
RUNNEL_INLINE Index next_tile_rows(Index left, Index height) {
  return left <= height ? left : left < 2 * height ? (left + 1) / 2 : height;
}

constexpr int most_gate_tile_rows = 6;
/// Of weights. Half of the smallest first-level cache leaves room for the inputs and the sums.
constexpr Index block_bytes = 16 << 10;

/// Adds one unit vector's products to the sums of `rows` rows, a block of depth at a time. Every
/// tile but the first then finds the weights in the first cache, and fetches some of the next
/// block.
template <class Isa, int Gates, class Format>
RUNNEL_OUT_OF_LINE void add_in_blocks(Vector<Isa> (*all_sums)[Gates],
                                      const GateProduct<Format>& product, Index first_row,
                                      Index rows, Index unit) {
  constexpr int height = lesser(most_gate_tile_rows, Isa::geometry.tile_rows[Gates]);
  constexpr Index width = Gates * lanes<Isa>, step_bytes = width * sizeof(float);
  constexpr Index block = block_bytes / step_bytes, line_bytes = 64;
  for (Index first = 0; first < product.depth; first += block) {
    ScalarRows<float> inputs = product.inputs;
    inputs.first += first_row * inputs.row_stride + first * inputs.depth_stride;
    VectorColumns<float> weights = {product.weights + (unit * product.depth + first) * width, width,
                                    0};
    const Index depth = lesser(block, product.depth - first);
    for (Index row = 0, count = 0, tile = 0; row < rows; row += count, ++tile) {
      count = next_tile_rows(rows - row, height);
      weights.ahead = depth * step_bytes + tile * line_bytes % step_bytes;
      with_constant<1, height>(static_cast<int>(count), [&](auto size) RUNNEL_INLINE_LAMBDA {
        Vector<Isa> sums[size.value][Gates];
        for_each_sum<size.value, Gates>(
            [&](int r, int v) RUNNEL_INLINE_LAMBDA { sums[r][v] = all_sums[row + r][v]; });
        accumulate<Isa, float, Gates, true>(sums, inputs, weights, depth);
        for_each_sum<size.value, Gates>(
            [&](int r, int v) RUNNEL_INLINE_LAMBDA { all_sums[row + r][v] = sums[r][v]; });
      });
      inputs.first += count * inputs.row_stride;
    }
  }
}

/// For float weights that several tiles read, and the first cache cannot keep between them.
template <class Isa, class Format, class Stage>
RUNNEL_OUT_OF_LINE void sweep_in_blocks(const Stage& stage, const GateProduct<Format>& product,
                                        bool backwards) {
  constexpr Index most_rows = Isa::geometry.hoisted_rows;
  const UnitRange units = product.unit_vectors;
  Vector<Isa> sums[most_rows][Stage::gates];
  for (Index i = 0; i < units.count; ++i) {
    const Index unit = units.first + (backwards ? units.count - 1 - i : i);
    for (Index row = 0, count = 0; row < product.rows; row += count) {
      count = next_tile_rows(product.rows - row, most_rows);
      for (Index r = 0; r < count; ++r) {
        RUNNEL_UNROLL
        for (int gate = 0; gate < Stage::gates; ++gate)
          sums[r][gate] = stage.start(row + r, unit, gate);
      }
      if (product.joined) add_in_blocks<Isa>(sums, *product.joined, row, count, unit);
      add_in_blocks<Isa>(sums, product, row, count, unit);
      finish_several<true>(stage, row, unit, count, sums[0]);
    }
  }
}

template <class Isa, class Format, class Stage>
RUNNEL_OUT_OF_LINE void sweep_rows(const Stage& given, const GateProduct<Format> product,
                                   bool backwards) {
  // A copy, which no store of a result can be thought to change.
  const Stage stage = given;
  const UnitRange units = product.unit_vectors;
  constexpr int height = lesser(most_gate_tile_rows, Isa::geometry.tile_rows[Stage::gates]);
  SumOf<Isa, Format> sums[Stage::finishes_apart ? height * Stage::gates : 1];
  for (Index i = 0; i < units.count; ++i) {
    const Index unit = units.first + (backwards ? units.count - 1 - i : i);
    for (Index row = 0, count = 0; row < product.rows; row += count) {
      count = next_tile_rows(product.rows - row, height);
      if constexpr (shares_tiles<Stage, Format>) {
        shared_tile<Isa, true, height, Format, Stage::gates>({stage.format}, product, row, unit,
                                                             count, sums);
      } else {
        with_constant<1, height>(static_cast<int>(count), [&](auto rows) RUNNEL_INLINE_LAMBDA {
          gate_tile<Isa, rows.value, 1, can_join<Stage>>(stage, product, row, unit, sums);
        });
      }
      if constexpr (Stage::finishes_apart) finish_apart<true>(given, row, unit, count, sums);
    }
  }
}

struct Nothing {
  template <class Count>
  RUNNEL_INLINE void operator()(Index /*unit*/, Count /*count*/) const {}
};

/// For one dense row. before(unit, Constant<count>) comes just before the tile of those units,
/// and reads `depth_before` rows of weights of its own.
template <class Isa, class Format, class Stage, class Before = Nothing>
RUNNEL_INLINE void sweep_row(const Stage& stage, const GateProduct<Format>& product, bool backwards,
                             Before before = {}, Index depth_before = 0) {
  const UnitRange units = product.unit_vectors;
  // One row has few sums, so a tile takes several unit vectors. But one can be enough to take
  // weights as fast as they come from beyond the first cache, and those come sooner in one stream.
  constexpr int most = lesser<int>(4, divide_up(Isa::geometry.sums_in_flight, Stage::gates));
  constexpr Index depth_bytes = Stage::gates * lanes<Isa> * sizeof(typename Format::Weight);
  constexpr Index far_bytes_in_flight = 256, near_bytes = 96 << 10;
  constexpr bool one_is_enough =
      depth_bytes * Multiplier<Isa, typename Format::Weight>::group >= far_bytes_in_flight;
  const int width =
      one_is_enough && units.count * (depth_before + product.depth) * depth_bytes > near_bytes
          ? 1
          : most;
  const auto for_each_part = [&](UnitRange whole, Index size, auto body) RUNNEL_INLINE_LAMBDA {
    for (Index done = 0; done < whole.count; done += size) {
      const Index count = lesser(size, whole.count - done);
      body(UnitRange{whole.first + (backwards ? whole.count - done - count : done), count});
    }
  };
  // A multiple of every width.
  constexpr int most_waiting = 12;
  SumOf<Isa, Format> sums[Stage::finishes_apart ? most_waiting * Stage::gates : 1];
  const auto run_tiles = [&](UnitRange part) RUNNEL_INLINE_LAMBDA {
    for_each_part(part, width, [&](UnitRange tile) RUNNEL_INLINE_LAMBDA {
      auto* const waiting =
          Stage::finishes_apart ? sums + (tile.first - part.first) * Stage::gates : sums;
      if constexpr (shares_tiles<Stage, Format>) {
        shared_tile<Isa, false, most, Format, Stage::gates>({stage.format}, product, 0, tile.first,
                                                            tile.count, waiting);
      } else {
        with_constant<1, most>(
            static_cast<int>(tile.count), [&](auto vectors) RUNNEL_INLINE_LAMBDA {
              before(tile.first, vectors);
              gate_tile<Isa, 1, vectors.value>(stage, product, 0, tile.first, waiting);
            });
      }
    });
  };
  if constexpr (Stage::finishes_apart) {
    for_each_part(units, most_waiting, [&](UnitRange part) RUNNEL_INLINE_LAMBDA {
      run_tiles(part);
      finish_apart<false>(stage, 0, part.first, part.count, sums);
    });
  } else {
    run_tiles(units);
  }
}

/// Covers a product with tiles. Going `backwards` on every other step starts with the weights that
/// were read last, which a cache that is a little too small still holds.
template <class Isa, class Format, class Stage>
RUNNEL_INLINE void sweep(const Stage& stage, const GateProduct<Format>& product, bool backwards) {
  if constexpr (has_own_sweep<Format>) return Format::sweep(stage, product);
  if constexpr (has_own_tiles<Format>) Format::prepare(product);
  using Element = typename Format::Element;
  // Narrow weights are never sparse.
  if constexpr (sizeof(typename Format::Weight) == sizeof(Element)) {
    if (__builtin_expect(product.form != SparseForm::dense, 0)) {
      return sparse_sweep<Isa, Element>(
          stage,
          SparseProduct<Element>{product.inputs.first, product.inputs.row_stride, product.rows,
                                 product.weights, product.form, product.unit_vectors.first,
                                 product.unit_vectors.count, product.room});
    }
  }
  if constexpr (sizeof(typename Format::Weight) == sizeof(float) && lanes<Isa> >= 8) {
    const Index depth = product.depth + (product.joined ? product.joined->depth : 0);
    const Index panel_bytes = depth * Stage::gates * Index{sizeof(Vector<Isa>)};
    if (product.rows > most_gate_tile_rows && 2 * panel_bytes > 3 * block_bytes)
      return sweep_in_blocks<Isa>(stage, product, backwards);
  }
  if (product.rows != 1) return sweep_rows<Isa>(stage, product, backwards);
  sweep_row<Isa>(stage, product, backwards);
}

template <class Isa, class Format, class Stage>
RUNNEL_OUT_OF_LINE void sweep_apart(const Stage& stage, const GateProduct<Format>& product,
                                    bool backwards) {
  sweep<Isa, Format>(stage, product, backwards);
}

/// Stores the input's products, with the bias.
template <class Isa, class Format, int Gates, bool HasBias, bool Apart = false>
struct StoreStage {
  static constexpr int gates = Gates;
  static constexpr bool finishes_apart = Apart;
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
  template <class ForEach>
  RUNNEL_INLINE void finish_in_passes(ForEach for_each) const {
    for_each([&](Index row, Index unit, const auto* sums)
                 RUNNEL_INLINE_LAMBDA { finish(row, unit, sums); });
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
