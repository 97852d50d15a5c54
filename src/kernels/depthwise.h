// A microcontroller's int8 depthwise convolutions. Only the rows under the current windows are
// padded, in a ring, and each row of the output may replace rows that have been copied there.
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
  for (Index i = 0; i < bytes / size; ++i) store<Isa>(to + i * size, load<Isa>(from + i * size));
  for (Index i = bytes / size * size; i < bytes; i += 4)
    write_aligned(to + i, read_aligned<int32_t>(from + i));
}

/// Pixels from `stride` apart, which is 0 for padding.
template <class Isa>
RUNNEL_PER_LAYER void copy_pixels(const Windows& w, Byte* to, const Byte* from, Index stride,
                                  Index count) {
  const Index bytes = DepthwiseRing(w).pixel_bytes;
  if (w.is_aligned && stride == bytes) return copy_words<Isa>(to, from, count * bytes);
  RUNNEL_ROLLED
  for (; count > 0; --count, to += bytes, from += stride) {
    if (w.is_aligned) {
      copy_words<Isa>(to, from, bytes);
    } else {
      copy_bytes(to, from, w.channels);
    }
  }
}

/// `Pixels` neighbouring outputs, in every channel. Unrolled, it loads each input once.
template <class Isa, class Finish, int Pixels>
RUNNEL_PER_LAYER void depthwise_tile(const Windows& w, const Byte* input, const Byte* weights,
                                     const Byte* records, Byte* output) {
  using Int = IntVector<Isa>;
  const DepthwiseRing ring(w);
  const Index row_stride = ring.row_bytes > 0 ? ring.row_bytes : w.y.dilation * w.y.stride;
  const Index pixel_stride = ring.row_bytes > 0 ? ring.pixel_bytes : w.x.stride;
  const Index weight_rows = ring.rotates ? 2 * w.y.taps - 1 : w.y.taps;
  Finish finish(w, records, 0);
  RUNNEL_ROLLED
  for (Index channel = 0; channel < w.filters; channel += lanes<Isa>) {
    Int sums[Pixels] = {};
    RUNNEL_UNROLL_PER_LAYER(3)
    for (Index i = 0; i < w.y.taps; ++i) {
      RUNNEL_UNROLL_PER_LAYER(8)
      for (Index j = 0; j < w.x.taps; ++j) {
        const Int weight = widen_bytes<Isa>(weights + (i * w.x.taps + j) * lanes<Isa>);
        repeat<Pixels>([&](auto pixel) RUNNEL_INLINE_LAMBDA {
          const Index x = pixel.value * w.x.hop + j * w.x.dilation;
          sums[pixel.value] += widen_bytes<Isa>(input + i * row_stride + x * pixel_stride) * weight;
        });
      }
    }
    finish.next_channels();
    const Index left = channels_left<Isa>(w, channel);
    repeat<Pixels>([&](auto pixel) RUNNEL_INLINE_LAMBDA {
      finish.store(output + pixel.value * w.output_stride, sums[pixel.value], left);
    });
    input += lanes<Isa>;
    weights += weight_rows * w.x.taps * lanes<Isa>;
    output += lanes<Isa> * Finish::output_bytes;
  }
}

/// Tiles of `Pixels`, then of `LastPixels`.
template <class Isa, class Finish, int Pixels, int LastPixels>
RUNNEL_PER_LAYER void depthwise_rows(const Windows& w, const WindowCursor& at) {
  const DepthwiseRing ring(w);
  Byte* const rows = at[WindowParams::workspace];
  const Byte* const padding = at[WindowParams::padding];
  // The columns of the ring that hold inputs; the others are filled once.
  const Index first = lesser(w.x.span(), w.x.before < 0 ? 0 : w.x.before);
  const Index end = lesser(w.x.span(), w.x.before + w.x.inputs);
  const Index columns = end > first ? end - first : 0;
  const Index ring_rows = ring.row_bytes > 0 ? w.y.taps : 0;
  RUNNEL_ROLLED
  for (Index i = 0; i < ring_rows; ++i) {
    Byte* row = rows + i * ring.row_bytes;
    copy_pixels<Isa>(w, row, padding, 0, first);
    copy_pixels<Isa>(w, row + (first + columns) * ring.pixel_bytes, padding, 0,
                     w.x.span() - first - columns);
  }

  Byte* output = at[WindowParams::output];
  Index oldest = 0;
  RUNNEL_ROLLED
  for (Index row = 0; row < w.y.outputs; ++row) {
    const Index top = row * w.y.hop - w.y.before;
    const Byte* input = at[WindowParams::input] + (first - w.x.before) * w.x.stride;
    const Byte* weights = at[WindowParams::weights];
    Index pixel_stride = w.x.stride;
    if (ring.row_bytes == 0) {
      input += top * w.y.stride;
    } else {
      RUNNEL_ROLLED
      for (Index i = ring.rotates && row > 0 ? w.y.taps - w.y.hop : 0; i < w.y.taps; ++i) {
        const Index y = top + i * w.y.dilation;
        Byte* to = rows + oldest * ring.row_bytes + first * ring.pixel_bytes;
        if (y >= 0 && y < w.y.inputs) {
          copy_pixels<Isa>(w, to, input + y * w.y.stride, w.x.stride, columns);
        } else {
          copy_pixels<Isa>(w, to, padding, 0, columns);
        }
        if (++oldest == w.y.taps) oldest = 0;
      }
      if (oldest > 0) weights += (w.y.taps - oldest) * w.x.taps * lanes<Isa>;
      input = rows;
      pixel_stride = ring.pixel_bytes;
    }
    Index left = w.x.outputs;
    const auto run_tiles = [&](auto pixels) RUNNEL_INLINE_LAMBDA {
      RUNNEL_ROLLED
      for (; left >= pixels.value; left -= pixels.value) {
        depthwise_tile<Isa, Finish, pixels.value>(w, input, weights, at[WindowParams::records],
                                                  output);
        input += pixels.value * w.x.hop * pixel_stride;
        output += pixels.value * w.output_stride;
      }
    };
    run_tiles(Constant<Pixels>{});
    if constexpr (LastPixels > 0) run_tiles(Constant<LastPixels>{});
  }
}

/// Out of line, so that layers of one shape share it.
template <class Isa, class Params>
RUNNEL_OUT_OF_LINE void convolve_channels(Operands operands) {
  for_each_point(
      Params::outer, WindowCursor::of(operands), [](const auto& at) RUNNEL_INLINE_LAMBDA {
        constexpr int most = depthwise_tile_pixels(lanes<Isa>);
        constexpr Index outputs = Params::windows.x.outputs;
        constexpr int pixels = small_code ? most : divide_up(outputs, divide_up(outputs, most));
        depthwise_rows<Isa, RequantiserOf<Isa, Params, 0>, pixels,
                       (small_code ? 1 : outputs % pixels)>(Params::windows, at);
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
