// A microcontroller's int8 depthwise convolutions and pooling. Only the rows under the current
// windows are padded, in a ring, and each row of the output may replace rows that have been copied
// there.
#ifndef RUNNEL_KERNELS_DEPTHWISE_H
#define RUNNEL_KERNELS_DEPTHWISE_H

#include "requantise.h"

namespace runnel::kernels {
namespace {

/// Whole words, at aligned addresses.
template <class Isa>
RUNNEL_INLINE void copy_words(Byte* to, const Byte* from, Index bytes) {
  constexpr Index size = sizeof(IntVector<Isa>);
  RUNNEL_UNROLL_PER_LAYER(8)
  for (Index i = 0; i < bytes / size; ++i)
    write_aligned(to + i * size, load_ints<Isa>(from + i * size));
  for (Index i = bytes / size * size; i < bytes; i += 4)
    write_aligned(to + i, read_aligned<int32_t>(from + i));
}

/// Pixels from `stride` apart, which is 0 for padding.
template <class Isa>
RUNNEL_PER_LAYER void copy_pixels(const Windows& __restrict w, Byte* to, const Byte* from,
                                  Index stride, Index count) {
  const Index bytes = w.ring.pixel_stride;
  if (w.ring.is_aligned && stride == bytes) return copy_words<Isa>(to, from, count * bytes);
  RUNNEL_ROLLED
  for (; count > 0; --count, to += bytes, from += stride) {
    if (w.ring.is_aligned) {
      copy_words<Isa>(to, from, bytes);
    } else {
      copy_bytes(to, from, w.channels);
    }
  }
}

template <bool TakesLargest, class Int>
RUNNEL_INLINE Int with_tap(Int total, bool starts, Int input, Int weight) {
  if (starts) return TakesLargest ? input : input * weight;
  return TakesLargest ? (input > total ? input : total) : total + input * weight;
}

/// The order in which a tile reads one row of its windows. It holds the weights of a few taps at a
/// time, and loads each input that they meet once.
template <int Pixels, Index Taps>
struct RowSchedule {
  static constexpr int held_taps = 3;
  struct Load {
    Index first_tap, column;
  };
  Load loads[Pixels * Taps] = {};
  int count = 0;

  constexpr explicit RowSchedule(const WindowAxis& x) {
    for (Index first = 0; first < Taps; first += held_taps) {
      const int earlier = count;
      for (int pixel = 0; pixel < Pixels; ++pixel) {
        for (Index tap = first; tap < lesser(first + held_taps, Taps); ++tap) {
          loads[count] = {first, pixel * x.hop + tap * x.dilation};
          int same = earlier;
          while (loads[same].column != loads[count].column) ++same;
          if (same == count) ++count;
        }
      }
    }
  }
};

/// Adds one row of taps to the sums, and moves both pointers on to the next.
template <class Isa, class Params, int Pixels, Index InputStep, Index WeightsStep>
RUNNEL_INLINE void add_unrolled_row(IntVector<Isa> (&sums)[Pixels], bool starts, const Byte*& input,
                                    const Byte*& weights) {
  using Times = Dots<Isa>;
  using Schedule = RowSchedule<Pixels, Params::windows.x.taps>;
  static constexpr WindowAxis x = Params::windows.x;
  static constexpr Schedule order(x);
  IntVector<Isa> held[Schedule::held_taps] = {};
  constexpr bool takes_largest = Params::requantisation.rounding == Rounding::largest;
  repeat<order.count>([&](auto i) RUNNEL_INLINE_LAMBDA {
    constexpr Index first = order.loads[i.value].first_tap;
    constexpr Index column = order.loads[i.value].column;
    constexpr int taps = lesser<Index>(Schedule::held_taps, x.taps - first);
    if constexpr (i.value == 0 || order.loads[i.value > 0 ? i.value - 1 : 0].first_tap != first) {
      repeat<taps>([&](auto j) RUNNEL_INLINE_LAMBDA {
        constexpr bool is_last = first + j.value + 1 == x.taps;
        constexpr Index step = is_last ? WeightsStep - (x.taps - 1) * lanes<Isa> : lanes<Isa>;
        if (!takes_largest) held[j.value] = Times::template next_widened<step>(weights);
      });
    }
    constexpr Index stride = Params::windows.ring.pixel_stride;
    constexpr bool is_last = i.value + 1 == order.count;
    constexpr Index next =
        is_last ? InputStep : order.loads[is_last ? 0 : i.value + 1].column * stride;
    const auto passing = Times::template next_widened<next - column * stride>(input);
    repeat<taps>([&](auto j) RUNNEL_INLINE_LAMBDA {
      constexpr Index start = column - (first + j.value) * x.dilation;
      if constexpr (start >= 0 && start % x.hop == 0 && start / x.hop < Pixels) {
        IntVector<Isa>& sum = sums[start / x.hop];
        sum = with_tap<takes_largest>(sum, starts && first + j.value == 0, passing, held[j.value]);
        Times::pin(sum);
      }
    });
  });
}

/// `Pixels` neighbouring outputs, in every channel. `Params` is void to leave the taps as loops.
template <class Isa, class Finish, class Params, int Pixels>
RUNNEL_PER_LAYER void depthwise_tile(const Windows& __restrict w, const Byte* input,
                                     const Byte* weights, const Byte* records, Byte* output) {
  Finish finish(w, records, 0);
  Index channel = 0;
  do {
    IntVector<Isa> sums[Pixels] = {};
    if constexpr (!__is_same(Params, void)) {
      static constexpr Windows fixed = Params::windows;
      repeat<fixed.y.taps>([&](auto i) RUNNEL_INLINE_LAMBDA {
        constexpr bool is_last = i.value + 1 == fixed.y.taps;
        constexpr Index down = fixed.ring.row_stride;
        constexpr Index row = fixed.x.taps * lanes<Isa>;
        add_unrolled_row<Isa, Params, Pixels, (is_last ? lanes<Isa> - i.value * down : down),
                         (is_last ? fixed.ring.weight_rows - i.value : 1) * row>(sums, i.value == 0,
                                                                                 input, weights);
      });
    } else {
      const Index hop = w.x.hop * w.ring.pixel_stride;
      const Byte* weight = weights;
      if (Finish::takes_largest) {
        for (auto& sum : sums) sum = splat_int<Isa>(INT8_MIN);
      }
      for (Index i = 0; i < w.y.taps; ++i) {
        const Byte* tap = input + i * w.ring.row_stride;
        for (Index j = w.x.taps; j > 0; --j, tap += w.x.dilation * w.ring.pixel_stride) {
          const auto factor = Finish::takes_largest
                                  ? IntVector<Isa>{}
                                  : Dots<Isa>::template next_widened<lanes<Isa>>(weight);
          repeat<Pixels>([&](auto pixel) RUNNEL_INLINE_LAMBDA {
            sums[pixel.value] = with_tap<Finish::takes_largest>(
                sums[pixel.value], false, widen_bytes<Isa>(tap + pixel.value * hop), factor);
          });
        }
      }
      input += lanes<Isa>;
      weights += w.ring.weight_rows * w.x.taps * lanes<Isa>;
    }
    finish.next_channels();
    const Index left = channels_left<Isa>(w, channel);
    repeat<Pixels>([&](auto pixel) RUNNEL_INLINE_LAMBDA {
      finish.store(output + pixel.value * w.output_stride, sums[pixel.value], left);
    });
    output += lanes<Isa> * Finish::output_bytes;
  } while ((channel += lanes<Isa>) < w.filters);
}

/// Tiles of `Pixels`, then one of `LastPixels`. With no `Params`, the last repeats some instead.
template <class Isa, class Finish, class Params, int Pixels, int LastPixels>
RUNNEL_PER_LAYER void depthwise_rows(const Windows& __restrict w, const WindowCursor& at) {
  const Ring& ring = w.ring;
  Byte* const rows = at[WindowParams::workspace];
  const Byte* const padding = at[WindowParams::padding];
  // The columns of the ring that hold inputs; the others are filled once.
  const Index first = lesser(w.x.span(), w.x.before < 0 ? 0 : w.x.before);
  const Index end = lesser(w.x.span(), w.x.before + w.x.inputs);
  const Index columns = end > first ? end - first : 0;
  const Index ring_rows = ring.exists ? w.y.taps : 0;
  RUNNEL_ROLLED
  for (Index i = 0; i < ring_rows; ++i) {
    Byte* row = rows + i * ring.row_stride;
    copy_pixels<Isa>(w, row, padding, 0, first);
    copy_pixels<Isa>(w, row + (first + columns) * ring.pixel_stride, padding, 0,
                     w.x.span() - first - columns);
  }

  Byte* output = at[WindowParams::output];
  Index oldest = 0;
  RUNNEL_ROLLED
  for (Index row = 0; row < w.y.outputs; ++row) {
    const Index top = row * w.y.hop - w.y.before;
    const Byte* input = at[WindowParams::input] + (first - w.x.before) * w.x.stride;
    const Byte* weights = at[WindowParams::weights];
    if (!ring.exists) {
      input += top * w.y.stride;
    } else {
      RUNNEL_ROLLED
      for (Index i = ring.weight_rows > w.y.taps && row > 0 ? w.y.taps - w.y.hop : 0; i < w.y.taps;
           ++i) {
        const Index y = top + i * w.y.dilation;
        Byte* to = rows + oldest * ring.row_stride + first * ring.pixel_stride;
        if (y >= 0 && y < w.y.inputs) {
          copy_pixels<Isa>(w, to, input + y * w.y.stride, w.x.stride, columns);
        } else {
          copy_pixels<Isa>(w, to, padding, 0, columns);
        }
        if (++oldest == w.y.taps) oldest = 0;
      }
      if (oldest > 0) weights += (w.y.taps - oldest) * w.x.taps * lanes<Isa>;
      input = rows;
    }
    const auto run_tile = [&](auto pixels, Index x) RUNNEL_INLINE_LAMBDA {
      depthwise_tile<Isa, Finish, Params, pixels.value>(w, input + x * w.x.hop * ring.pixel_stride,
                                                        weights, at[WindowParams::records],
                                                        output + x * w.output_stride);
    };
    RUNNEL_ROLLED
    for (Index x = 0; x < w.x.outputs - LastPixels; x += Pixels)
      run_tile(Constant<Pixels>{}, __is_same(Params, void) ? lesser(x, w.x.outputs - Pixels) : x);
    if constexpr (LastPixels > 0) run_tile(Constant<LastPixels>{}, w.x.outputs - LastPixels);
    output += w.x.outputs * w.output_stride;
  }
}

/// Out of line, so that layers of one shape share it.
template <class Isa, class Params>
RUNNEL_OUT_OF_LINE void convolve_channels(Operands operands) {
  for_each_point(
      Params::outer, WindowCursor::of(operands), [](const auto& at) RUNNEL_INLINE_LAMBDA {
        constexpr int most = depthwise_tile_pixels(lanes<Isa>);
        constexpr Index outputs = Params::windows.x.outputs;
        constexpr int pixels = divide_up(outputs, divide_up(outputs, most));
        using Finish = RequantiserOf<Isa, Params, 0>;
        // Each tap is up to 40 bytes of code.
        constexpr Index most_unrolled_taps = 49;
        if constexpr (small_code ||
                      Params::windows.y.taps * Params::windows.x.taps > most_unrolled_taps) {
          depthwise_rows<Isa, Finish, void, (outputs < most ? 1 : most), 0>(Params::windows, at);
        } else {
          depthwise_rows<Isa, Finish, Params, pixels, outputs % pixels>(Params::windows, at);
        }
      });
}

template <class Isa, class Params>
RUNNEL_INLINE Outcome depthwise(const Params& /*p*/, Operands operands) {
  convolve_channels<Isa, Params>(operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
