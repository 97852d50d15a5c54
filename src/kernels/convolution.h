// A microcontroller's int8 convolutions and dense layers. The windows of a few pixels are gathered
// into a patch, with any padding, and multiplied by every filter before the next are read.
#ifndef RUNNEL_KERNELS_CONVOLUTION_H
#define RUNNEL_KERNELS_CONVOLUTION_H

#include "requantise.h"

namespace runnel::kernels {
namespace {

/// May read and write up to a step more.
template <class Isa>
RUNNEL_INLINE Byte* append_to_line(Byte* to, const Byte* from, Index count) {
  if constexpr (lanes<Isa> > 1) {
    spread_steps<Isa, Dots<Isa>, 1>(to, from, steps_in<Isa>(count));
  } else {
    // Volatile, or this would become a call, which is slow for so few and may not be aligned.
    volatile Byte* bytes = to;
    RUNNEL_UNROLL_PER_LAYER(16)
    for (Index i = 0; i < count; ++i) bytes[i] = from[i];
  }
  return to + count;
}

/// Fills one row of the patch with the window whose first tap is input (y, x).
template <class Isa, class Times, int Rows>
RUNNEL_PER_LAYER void gather_window(const Windows& __restrict w, const Byte* input,
                                    const Byte* padding, Index y, Index x, Byte* row, Byte* line) {
  constexpr Index step = Isa::geometry.dot_bytes;
  Byte* to = w.has_line ? line : row;
  const auto put = [&](const Byte* from, Index count) RUNNEL_INLINE_LAMBDA {
    to = w.has_line ? append_to_line<Isa>(to, from, count)
                    : spread_steps<Isa, Times, Rows>(to, from, steps_in<Isa>(count));
  };
  const auto has = [](const WindowAxis& axis, Index first, Index count) RUNNEL_INLINE_LAMBDA {
    return (!small_code && !axis.is_padded()) || (first >= 0 && first <= axis.inputs - count);
  };
  const Index tap_stride = w.x.dilation * w.x.stride;
  const bool taps_adjoin = tap_stride == w.channels && (w.has_line || w.channels % step == 0);
  const Byte* from = input + y * w.y.stride + x * w.x.stride;
  if (!small_code && has(w.y, y, w.y.extent()) && has(w.x, x, w.x.extent())) {
    RUNNEL_UNROLL_PER_LAYER(3)
    for (Index i = 0; i < w.y.taps; ++i, from += w.y.dilation * w.y.stride) {
      for (Index j = 0; j < (taps_adjoin ? 1 : w.x.taps); ++j)
        put(from + j * tap_stride, (taps_adjoin ? w.x.taps : 1) * w.channels);
    }
  } else if (!small_code && w.has_line && taps_adjoin && w.x.dilation == 1) {
    // With few channels, a row of padding and then its inputs costs less than a test for each tap.
    const Index first = x < 0 ? -x : 0;
    const Index end = lesser(w.x.taps, w.x.inputs - x);
    const Index row_bytes = w.x.taps * w.channels;
    const bool is_inside = first == 0 && end == w.x.taps;
    RUNNEL_ROLLED
    for (Index i = 0; i < w.y.taps; ++i, from += w.y.dilation * w.y.stride) {
      const bool has_row = has(w.y, y + i * w.y.dilation, 1);
      put(has_row && is_inside ? from : padding, row_bytes);
      if (!has_row || is_inside || end <= first) continue;
      copy_bytes(to - row_bytes + first * w.channels, from + first * w.channels,
                 (end - first) * w.channels);
    }
  } else {
    // Small code has only these loops, and joins the taps of a row here when it can.
    const bool joins = small_code && taps_adjoin && has(w.x, x, w.x.extent());
    const Index runs = joins ? 1 : w.x.taps;
    const Index length = (joins ? w.x.taps : 1) * w.channels;
    RUNNEL_ROLLED
    for (Index i = 0; i < w.y.taps; ++i, from += w.y.dilation * w.y.stride) {
      const bool has_row = has(w.y, y + i * w.y.dilation, 1);
      RUNNEL_ROLLED
      for (Index j = 0; j < runs; ++j) {
        put(has_row && has(w.x, x + j * w.x.dilation, 1) ? from + j * tap_stride : padding, length);
      }
    }
  }
  if (w.has_line) spread_steps<Isa, Times, Rows>(row, line, w.steps);
}

/// Filters `first` to `end` of `Rows` pixels, from a block of sums.
template <class Isa, class Finish, int Rows>
RUNNEL_PER_LAYER void finish_block(const Windows& __restrict w, const int32_t* sums,
                                   const Byte* records, Byte* output, Index first, Index end) {
  Finish finish(w, records, first);
  const Index stride = w.output_stride;
  output += first * Finish::output_bytes;
  Index channel = first;
  do {
    finish.next_channels();
    const Index left = channels_left<Isa>(w, channel);
    repeat<Rows>([&](auto r) RUNNEL_INLINE_LAMBDA {
      finish.store(output + r.value * stride, load_ints<Isa>(sums + r.value * DotTile::block),
                   left);
    });
    sums += lanes<Isa>;
    output += lanes<Isa> * Finish::output_bytes;
  } while ((channel += lanes<Isa>) < end);
}

/// `Steps` is as for multiply_patch.
template <class Isa, class Finish, int Rows, int Filters, bool Overlaid, Index Steps, bool InPieces>
struct Convolver {
  using Times = Dots<Isa, Overlaid>;
  static constexpr DotTile tile = {Rows, Filters};
  static constexpr Index step = Isa::geometry.dot_bytes;

  RUNNEL_INLINE static int32_t* sums_of(const Windows& w, const WindowCursor& at) {
    return reinterpret_cast<int32_t*>(at[WindowParams::workspace] + w.sums_offset);
  }

  template <int Count>
  RUNNEL_INLINE static void multiply(const Windows& w, const WindowCursor& at, Byte* output) {
    int32_t* const sums = sums_of(w, at);
    RUNNEL_ROLLED
    for (Index first = 0; first < w.filters; first += tile.block_filters()) {
      const Index count = lesser(tile.block_filters(), w.filters - first);
      multiply_patch<Isa, Times, Rows, Count, Filters, Steps>(
          at[WindowParams::workspace], at[WindowParams::weights] + first * w.steps * step, sums,
          count, w.steps);
      finish_block<Isa, Finish, Count>(w, sums, at[WindowParams::records], output, first,
                                       first + count);
    }
  }

  /// Bounds the patch of a long vector, by holding a sum for every filter instead.
  RUNNEL_INLINE static void run_pieces(const Windows& w, const WindowCursor& at) {
    Byte* const patch = at[WindowParams::workspace];
    int32_t* const sums = sums_of(w, at);
    const Index filters = divide_up(w.filters, Filters) * Filters;
    __builtin_memset(sums, 0, filters * sizeof *sums);
    RUNNEL_ROLLED
    for (Index piece = 0; piece < w.pieces; ++piece) {
      spread_steps<Isa, Times, 1>(patch, at[WindowParams::input] + piece * w.channels, w.steps);
      multiply_patch<Isa, Times, 1, 1, Filters, Steps, true>(
          patch, at[WindowParams::weights] + piece * filters * w.channels, sums, filters, w.steps);
    }
    finish_block<Isa, Finish, 1>(w, sums, at[WindowParams::records], at[WindowParams::output], 0,
                                 w.filters);
  }

  /// The last tile has `LastRows` rows, or for small code takes those one at a time.
  template <int LastRows>
  RUNNEL_PER_LAYER static void run(const Windows& w, const WindowCursor& at) {
    if constexpr (InPieces) return run_pieces(w, at);
    Byte* output = at[WindowParams::output];
    Index y = -w.y.before;
    Index x = -w.x.before;
    const Index pixels = w.y.outputs * w.x.outputs;
    RUNNEL_ROLLED
    for (Index left = pixels; left > 0;) {
      const bool is_whole = LastRows == 0 || left >= Rows;
      const int count = is_whole ? Rows : LastRows;
      RUNNEL_ROLLED
      for (int r = 0; r < count; ++r) {
        gather_window<Isa, Times, Rows>(w, at[WindowParams::input], at[WindowParams::padding], y, x,
                                        at[WindowParams::workspace] + r * Times::word_bytes,
                                        reinterpret_cast<Byte*>(sums_of(w, at)));
        x += w.x.hop;
        if (w.y.outputs > 1 && x == w.x.outputs * w.x.hop - w.x.before) {
          x = -w.x.before;
          y += w.y.hop;
        }
      }
      if (is_whole) {
        multiply<Rows>(w, at, output);
      } else if constexpr (LastRows > 0) {
        multiply<LastRows>(w, at, output);
      }
      left -= count;
      output += count * w.output_stride;
    }
  }
};

/// Out of line, so that layers of one shape share it.
template <class Isa, class Params>
RUNNEL_OUT_OF_LINE void convolve(Operands operands) {
  constexpr Windows w = Params::windows;
  constexpr DotTile tile = Params::tile;
  constexpr int left_over = w.y.outputs * w.x.outputs % tile.rows;
  using Layer = Convolver<Isa, RequantiserOf<Isa, Params, Dots<Isa, tile.overlaid>::excess_bits>,
                          tile.rows, tile.filters, tile.overlaid,
                          (small_code ? lesser<Index>(w.steps, 2) : w.steps), (w.pieces > 1)>;
  for_each_point(
      Params::outer, WindowCursor::of(operands), [](const auto& at) RUNNEL_INLINE_LAMBDA {
        Layer::template run<(small_code && tile.rows > 1 ? 1 : left_over)>(Params::windows, at);
      });
}

template <class Isa, class Params>
RUNNEL_INLINE Outcome convolution(const Params& /*p*/, Operands operands) {
  convolve<Isa, Params>(operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
