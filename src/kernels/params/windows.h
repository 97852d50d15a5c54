// The int8 layers of microcontrollers. With no cache and little RAM, they go through the image once
// in order, so that the output can follow the input through the same memory. Strides are in bytes.
#ifndef RUNNEL_KERNELS_PARAMS_WINDOWS_H
#define RUNNEL_KERNELS_PARAMS_WINDOWS_H

#include "base.h"

namespace runnel::kernels {

/// Tap t of output o is input o * hop + t * dilation - before, or padding if there is none.
struct WindowAxis {
  Index inputs = 1;
  Index outputs = 1;
  Index taps = 1;
  Index hop = 1;
  Index dilation = 1;
  Index before = 0;
  /// Between inputs.
  Index stride = 0;
  RUNNEL_FIELDS(inputs, outputs, taps, hop, dilation, before, stride)

  constexpr Index extent() const { return (taps - 1) * dilation + 1; }
  /// The inputs and padding that all the windows cover.
  constexpr Index span() const { return (outputs - 1) * hop + extent(); }
  constexpr bool is_padded() const { return before > 0 || span() - before > inputs; }
};

/// How a sum becomes an output. All that give bytes give what `Rescaler` would. The folded ones are
/// one multiply, add and shift, where the compiler has found that they do for every possible sum.
enum class Rounding {
  /// The output is the int32 sum.
  none,
  twice,
  once,
  /// Two roundings, when negative results are all clamped alike.
  folded_twice,
  folded_twice_signed,
  /// One rounding, when no negative result that matters can be a tie.
  folded_once,
};

/// Each vector of channels has a record of int32 vectors: the sums' start, then their scaling. If
/// all channels share one scaling, it stands once before the records.
struct Requantisation {
  Rounding rounding = Rounding::none;
  bool per_channel = false;
  /// To less than the range of int8.
  bool clamps = false;
  RUNNEL_FIELDS(rounding, per_channel, clamps)

  /// A multiplier, an addend and a shift.
  static constexpr int scaling_vectors = 3;
  constexpr bool is_folded() const { return rounding >= Rounding::folded_twice; }
};

/// The sizes of a layer. Code that is optimised for size reads them at run time.
struct Windows {
  WindowAxis y, x;
  /// Adjacent in the input.
  Index channels = 1;
  /// Adjacent in the output.
  Index filters = 1;
  /// Between pixels, whose rows follow one another.
  Index output_stride = 0;
  int32_t low = INT8_MIN;
  int32_t high = INT8_MAX;

  /// A convolution first copies each window into a line, where its taps do not make whole steps.
  bool has_line = false;
  /// The steps of `dot_bytes` in a window.
  Index steps = 0;
  /// A long vector is taken a piece at a time, and `channels` and `steps` are those of a piece.
  Index pieces = 1;
  /// Each pixel of a depthwise layer's input starts at a whole word.
  bool is_aligned = false;
  RUNNEL_FIELDS(y, x, channels, filters, output_stride, low, high, has_line, steps, pieces,
                is_aligned)
};

/// Which instance of `multiply_patch` a layer uses.
struct DotTile {
  int rows = 1;
  int filters = 1;
  /// The weights are in the form that saves the Cortex-M4 an instruction: see simd/dsp.h.
  bool overlaid = false;
  RUNNEL_FIELDS(rows, filters, overlaid)

  /// With several rows, each has this many sums at a time.
  static constexpr int block = 32;
  /// The filters that are multiplied before they are requantised: whole tiles and whole vectors.
  constexpr Index block_filters() const { return rows > 1 ? block : 8 * filters; }
};

struct WindowParams {
  enum Operand {
    input,
    weights,
    /// See Requantisation.
    records,
    output,
    /// What the input holds outside its edges, for one pixel.
    padding,
    workspace,
    operand_count
  };

  Windows windows;
  Requantisation requantisation;
  /// Over batches and groups.
  Loops<operand_count, 2> outer;
};

/// Convolutions and dense layers. Weights are [piece][tile of filters][step][filter][byte].
struct ConvolutionParams : WindowParams {
  DotTile tile;
  RUNNEL_FIELDS(windows, requantisation, outer, tile)
};

/// Weights are [vector of channels][row][tap][lane]. See `DepthwiseRing` for their rows.
struct DepthwiseParams : WindowParams {
  RUNNEL_FIELDS(windows, requantisation, outer)
};

namespace {

/// The bytes that one step of one row takes in a patch. The Cortex-M4 multiplies 16-bit numbers.
constexpr Index patch_step_bytes(Index dot_bytes) { return dot_bytes == 4 ? 8 : dot_bytes; }

/// Where each part of a convolution's workspace starts. The patch is at 0, and the line is dead
/// before the sums are written.
struct ConvolutionWorkspace {
  Index sums, size;

  constexpr ConvolutionWorkspace(const Windows& w, DotTile tile, Index dot_bytes) : sums(), size() {
    const Index all = (w.filters + tile.filters - 1) / tile.filters * tile.filters;
    const Index held = w.pieces > 1 || all < tile.block_filters() ? all : tile.block_filters();
    const Index sum_bytes = 4 * ((tile.rows - 1) * DotTile::block + (held + 3) / 4 * 4);
    const Index line_bytes = w.has_line ? (w.steps + 1) * dot_bytes : 0;
    sums = (tile.rows * w.steps * patch_step_bytes(dot_bytes) + 3) / 4 * 4;
    size = sums + (sum_bytes > line_bytes ? sum_bytes : line_bytes);
  }
};

/// The padded rows under one row of a depthwise layer's windows. A layer with no padding needs
/// none.
struct DepthwiseRing {
  Index pixel_bytes, row_bytes;
  /// Whether rows stay for the next windows. Each then replaces the oldest, and the weights start
  /// at another row to match, for which all their rows but the last are stored twice.
  bool rotates;

  constexpr explicit DepthwiseRing(const Windows& w)
      : pixel_bytes((w.channels + 3) / 4 * 4),
        row_bytes(w.y.is_padded() || w.x.is_padded() ? w.x.span() * pixel_bytes : 0),
        rotates(row_bytes > 0 && w.y.outputs > 1 && w.y.dilation == 1 && w.y.hop < w.y.taps) {}
};

/// The most pixels of a row that a depthwise tile holds.
constexpr int depthwise_tile_pixels(int lanes) { return lanes == 1 ? 5 : 3; }

}  // namespace
}  // namespace runnel::kernels

#endif
