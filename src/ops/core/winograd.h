// Winograd's minimal filtering: a convolution as fewer multiplications between two small linear
// transforms. All three are ordinary products.
#pragma once

#include <vector>

#include "ops/core/product.h"

namespace runnel::ops {

/// A float32 convolution of one group, in the terms of `convolve`.
struct Convolution {
  Value x, weights;
  /// One for each spatial axis.
  std::vector<Window> windows;
};

/// Along one axis, F(outputs, taps) gives that many outputs from `points()` multiplications. A
/// longer kernel is cut into parts of `outputs` taps, which share the transformed input.
struct WinogradTile {
  /// 1 leaves the axis as it is.
  int64_t outputs = 1;
  int64_t taps = 1;

  int64_t points() const { return outputs + taps - 1; }
};

/// More would lose too many digits.
constexpr int64_t max_winograd_points = 8;

/// How a tile covers an axis. With dilation, each phase is a convolution of its own.
struct TiledAxis {
  TiledAxis(int64_t length, const Window& original, const WinogradTile& tile);

  int64_t outputs;
  int64_t phases;
  int64_t tiles;
  /// Over the transformed input.
  Window window;
  /// The input's tiles.
  int64_t input_tiles;
};

/// As [batch, 1, filters, space...], the shape to which the epilogue's values broadcast. A tiled
/// axis has a stride of 1.
Value winograd_convolve(const Convolution& convolution, const std::vector<WinogradTile>& tiles,
                        const Epilogue& epilogue);

}  // namespace runnel::ops
