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

  [[gnu::always_inline]] constexpr Index extent() const { return (taps - 1) * dilation + 1; }
  /// The inputs and padding that all the windows cover.
  [[gnu::always_inline]] constexpr Index span() const { return (outputs - 1) * hop + extent(); }
  [[gnu::always_inline]] constexpr bool is_padded() const {
    return before > 0 || span() - before > inputs;
  }
};

/// How a sum becomes an output. All that give bytes give what `Rescaler` would. The folded ones are
/// one multiply, add and shift, where the compiler has found that they do for every possible sum.
enum class Rounding {
  /// The output is the int32 sum.
  none,
  /// A depthwise layer has no weights or records, and outputs the largest byte in each window.
  largest,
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

/// Where a depthwise layer's tiles read: the padded rows under one row of windows, in the
/// workspace. A layer with no padding needs no such ring, and reads its input.
struct Ring {
  bool exists = false;
  /// Each pixel of the input starts at a whole word.
  bool is_aligned = false;
  Index pixel_stride = 0;
  Index row_stride = 0;
  /// Where rows stay for the next windows, each new one replaces the oldest. The weights then start
  /// at another row to match, for which all their rows but the last are stored twice.
  Index weight_rows = 0;
  RUNNEL_FIELDS(exists, is_aligned, pixel_stride, row_stride, weight_rows)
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
  /// In the workspace, after the patch. The line is there too, and is dead before they are written.
  Index sums_offset = 0;

  Ring ring;
  RUNNEL_FIELDS(y, x, channels, filters, output_stride, low, high, has_line, steps, pieces,
                sums_offset, ring)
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

/// Weights are [vector of channels][row][tap][lane].
struct DepthwiseParams : WindowParams {
  RUNNEL_FIELDS(windows, requantisation, outer)
};

namespace {

/// The most pixels of a row that a depthwise tile holds.
constexpr int depthwise_tile_pixels(int lanes) { return lanes == 1 ? 5 : 3; }

}  // namespace
}  // namespace runnel::kernels

#endif
