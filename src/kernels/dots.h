// The innermost loop of a microcontroller's int8 layers: dot products of a few rows, copied into a
// patch in the order of their use, with a stream of filters.
#ifndef RUNNEL_KERNELS_DOTS_H
#define RUNNEL_KERNELS_DOTS_H

#include "params/windows.h"
#include "vector.h"

#define RUNNEL_ROLLED _Pragma("GCC unroll 1")
// For speed, each layer has its own loops with its sizes built in. For size, layers share them.
#ifdef RUNNEL_SMALL_CODE
#define RUNNEL_PER_LAYER RUNNEL_OUT_OF_LINE
#define RUNNEL_UNROLL_PER_LAYER(count) RUNNEL_ROLLED
#else
#define RUNNEL_PER_LAYER RUNNEL_INLINE
#define RUNNEL_PRAGMA(text) _Pragma(#text)
#define RUNNEL_UNROLL_PER_LAYER(count) RUNNEL_PRAGMA(GCC unroll count)
#endif

namespace runnel::kernels {
namespace {

#ifdef RUNNEL_SMALL_CODE
constexpr bool small_code = true;
#else
constexpr bool small_code = false;
#endif

/// Calls body(Constant<i>) for i from 0 to Count - 1, since assembly needs true constants.
template <class Body, int... Each>
RUNNEL_INLINE void repeat([[maybe_unused]] Body body, Sequence<Each...> /*each*/) {
  (body(Constant<Each>{}), ...);
}
template <int Count, class Body>
RUNNEL_INLINE void repeat(Body body) {
  repeat(body, typename Counting<Count>::Type{});
}

/// How an instruction set multiplies one step of `dot_bytes`, and scales the sums. This is for a
/// core with no instruction that helps.
template <class Isa, bool Overlaid = false>
struct Dots {
  using Word = int32_t;
  /// A step is multiplied in this many parts, and each takes a Word of `word_bytes` in the patch.
  static constexpr int parts = 1;
  static constexpr int word_bytes = 1;
  /// The steps in a turn of the loop.
  static constexpr int unrolled = 2;
  /// Sums are this many bits too high.
  static constexpr int excess_bits = 0;

  /// Writes the parts of one step of input, `stride` apart.
  RUNNEL_INLINE static void spread(Byte* to, Index /*stride*/, const Byte* from) { *to = *from; }
  /// Reads a word of the patch or the weights, then moves on.
  template <int Bytes>
  RUNNEL_INLINE static Word next(const Byte*& from) {
    from += Bytes;
    return static_cast<int8_t>(from[-Bytes]);
  }
  template <int Part>
  RUNNEL_INLINE static Word part_of(Word weights) {
    return weights;
  }
  /// Starts or adds to the tile's sum number `Which`, of at most 8.
  template <int Which, bool Starts>
  RUNNEL_INLINE static void add_dot(int32_t& sum, Word a, Word b) {
    sum = (Starts ? 0 : sum) + a * b;
  }

  /// Reads a byte for each lane, then moves on. With `pin`, it keeps a depthwise tile in the order
  /// written, where a compiler would load everything first and spill it.
  template <Index Bytes>
  RUNNEL_INLINE static int32_t next_widened(const Byte*& from) {
    int32_t x = next<Bytes>(from);
    pin(x);
    return x;
  }
  RUNNEL_INLINE static void pin(int32_t& x) { __asm__ volatile("" : "+r"(x)); }

  /// addend + x * multiplier / 2^31. With one lane x comes doubled, to make that the upper word.
  template <bool Rounds>
  RUNNEL_INLINE static int32_t add_high(int32_t addend, int32_t x, int32_t multiplier) {
    return addend + static_cast<int32_t>((int64_t{x} * multiplier + (Rounds ? 1U << 31 : 0)) >> 32);
  }
  RUNNEL_INLINE static int32_t shift_right(int32_t x, int32_t count) { return x >> count; }
  RUNNEL_INLINE static int32_t clamp(int32_t x, int32_t low, int32_t high) {
    return x < low ? low : lesser(x, high);
  }
  RUNNEL_INLINE static int32_t saturate(int32_t x) { return clamp(x, INT8_MIN, INT8_MAX); }
};

/// Copies `steps` steps into one row of a patch, which is [step][part][row]. Returns its next step.
template <class Isa, class Times, int Rows>
RUNNEL_INLINE Byte* spread_steps(Byte* to, const Byte* from, Index steps) {
  constexpr Index part_stride = Rows * Times::word_bytes;
  RUNNEL_UNROLL_PER_LAYER(4)
  for (Index left = steps; left != 0; --left) {
    Times::spread(to, part_stride, from);
    to += Times::parts * part_stride;
    from += Isa::geometry.dot_bytes;
  }
  return to;
}

/// Unsigned, which makes it a shift at run time.
template <class Isa>
RUNNEL_INLINE Index steps_in(Index bytes) {
  return static_cast<size_t>(bytes + Isa::geometry.dot_bytes - 1) / Isa::geometry.dot_bytes;
}

/// The first `Rows` rows of a patch that has room for `PatchRows`.
template <class Isa, class Times, int PatchRows, int Rows, int Filters>
struct DotSums {
  using Word = typename Times::Word;
  int32_t sums[Rows][Filters];

  template <int Row>
  RUNNEL_INLINE static Word next_input(const Byte*& patch) {
    return Times::template next<(Row + 1 < Rows ? 1 : PatchRows - Row) * Times::word_bytes>(patch);
  }
  RUNNEL_INLINE static Word next_weights(const Byte*& weights) {
    return Times::template next<Isa::geometry.dot_bytes>(weights);
  }

  /// The shorter side stays in registers while the longer one passes through.
  template <bool Starts>
  RUNNEL_INLINE void step(const Byte*& patch, const Byte*& weights) {
    if constexpr (Rows == 1) {
      Word inputs[Times::parts];
      repeat<Times::parts>([&](auto i)
                               RUNNEL_INLINE_LAMBDA { inputs[i.value] = next_input<0>(patch); });
      repeat<Filters>([&](auto f) RUNNEL_INLINE_LAMBDA {
        const Word passing = next_weights(weights);
        constexpr int which = f.value;
        repeat<Times::parts>([&](auto i) RUNNEL_INLINE_LAMBDA {
          Times::template add_dot<which, (Starts && i.value == 0)>(
              sums[0][which], inputs[i.value], Times::template part_of<i.value>(passing));
        });
      });
    } else {
      Word whole[Filters];
      repeat<Filters>([&](auto f) RUNNEL_INLINE_LAMBDA { whole[f.value] = next_weights(weights); });
      repeat<Times::parts>([&](auto i) RUNNEL_INLINE_LAMBDA {
        constexpr int part = i.value;
        Word held[Filters];
        repeat<Filters>([&](auto f) RUNNEL_INLINE_LAMBDA {
          held[f.value] = Times::template part_of<part>(whole[f.value]);
        });
        repeat<Rows>([&](auto r) RUNNEL_INLINE_LAMBDA {
          const Word passing = next_input<r.value>(patch);
          constexpr int first = r.value * Filters;
          auto& row = sums[r.value];
          repeat<Filters>([&](auto f) RUNNEL_INLINE_LAMBDA {
            Times::template add_dot<first + f.value, (Starts && part == 0)>(row[f.value], passing,
                                                                            held[f.value]);
          });
        });
      });
    }
  }
};

/// Each sum takes `First` steps, then `turns` turns of the loop. With `Adds`, it adds to what is
/// there. Layers share these functions, and they are out of line to have every register.
template <class Isa, class Times, int PatchRows, int Rows, int Filters, bool Adds, int First,
          int Unrolled>
RUNNEL_OUT_OF_LINE void multiply_tiles(const Byte* weights, int32_t* sums, const int32_t* end,
                                       const Byte* patch, [[maybe_unused]] Index turns) {
  do {
    DotSums<Isa, Times, PatchRows, Rows, Filters> tile;
    const Byte* inputs = patch;
    if constexpr (Adds) {
      repeat<Filters>([&](auto f) RUNNEL_INLINE_LAMBDA { tile.sums[0][f.value] = sums[f.value]; });
    }
    repeat<First>([&](auto i) RUNNEL_INLINE_LAMBDA {
      tile.template step<(!Adds && i.value == 0)>(inputs, weights);
    });
    if constexpr (Unrolled > 0) {
      Index left = turns;
      do {
        repeat<Unrolled>([&](auto)
                             RUNNEL_INLINE_LAMBDA { tile.template step<false>(inputs, weights); });
      } while (--left != 0);
    }
    repeat<Rows * Filters>([&](auto i) RUNNEL_INLINE_LAMBDA {
      constexpr int r = i.value / Filters, f = i.value % Filters;
      sums[r * DotTile::block + f] = tile.sums[r][f];
    });
    sums += Filters;
  } while (sums < end);
}

/// Multiplies a patch of `steps` steps by at least `filters` filters. Sums are
/// [row][DotTile::block], or one row of any length. `Steps` is `steps`, or for small code only 1 or
/// more than 1.
template <class Isa, class Times, int PatchRows, int Rows, int Filters, Index Steps,
          bool Adds = false>
RUNNEL_INLINE void multiply_patch(const Byte* patch, const Byte* weights, int32_t* sums,
                                  Index filters, Index steps) {
  // A layer's last few rows are not worth the code.
  constexpr int unrolled = small_code || Rows < PatchRows ? 1 : Times::unrolled;
  constexpr int first = (Steps - 1) % unrolled + 1;
  multiply_tiles<Isa, Times, PatchRows, Rows, Filters, Adds, first, (Steps > first ? unrolled : 0)>(
      weights, sums, sums + filters, patch, (steps - first) / unrolled);
}

}  // namespace
}  // namespace runnel::kernels

#endif
