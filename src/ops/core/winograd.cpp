#include "ops/core/winograd.h"

#include <algorithm>
#include <cmath>

#include "ops/core/concat.h"

namespace runnel::ops {
namespace {

/// Where the polynomials are evaluated, besides infinity. In this order, each prefix is among the
/// most accurate of its length, and the data's transforms are exact in binary.
constexpr double finite_points[max_winograd_points - 1] = {0, 1, -1, 0.5, -2, 2, -0.5};

/// The coefficients, lowest first, of the product of x - p over the first `count` points but one.
std::vector<double> vanishing_polynomial(int64_t count, int64_t skipped) {
  std::vector<double> coefficients(count + 1);
  coefficients[0] = 1;
  for (int64_t point = 0; point < count; ++point) {
    for (int64_t power = count; point != skipped && power >= 0; --power) {
      coefficients[power] =
          (power > 0 ? coefficients[power - 1] : 0) - finite_points[point] * coefficients[power];
    }
  }
  return coefficients;
}

/// The Toom-Cook matrices: y = output ((weights g) * (input d)).
struct Transforms {
  explicit Transforms(const WinogradTile& tile)
      : input(DataType::float32, {tile.points(), tile.points()}),
        weights(DataType::float32, {tile.points(), tile.taps}),
        output(DataType::float32, {tile.outputs, tile.points()}) {
    const int64_t last = tile.points() - 1;
    const auto set = [](Tensor& matrix, int64_t row, int64_t column, double value) {
      matrix.values<float>()[row * matrix.shape()[1] + column] = static_cast<float>(value);
    };
    for (int64_t point = 0; point <= last; ++point) {
      const auto power = [&](int64_t exponent, int64_t count) -> double {
        return point < last ? std::pow(finite_points[point], exponent) : exponent == count - 1;
      };
      const std::vector<double> polynomial = vanishing_polynomial(last, point);
      double at_point = 0;
      for (int64_t i = 0; i <= last; ++i) {
        set(input, point, i, polynomial[i]);
        at_point += polynomial[i] * power(i, last + 1);
      }
      for (int64_t i = 0; i < tile.taps; ++i)
        set(weights, point, i, power(i, tile.taps) / at_point);
      for (int64_t i = 0; i < tile.outputs; ++i) set(output, i, point, power(i, tile.outputs));
    }
  }

  Tensor input, weights, output;
};

/// Values have the axes [batch, channel], then [tile, within it, phase] for each spatial axis.
int tile_axis(size_t spatial_axis) { return 2 + 3 * static_cast<int>(spatial_axis); }

/// A matrix that takes the last axis of `like` to `axis`, where `like` has length 1.
Value matrix_for(Value like, const Tensor& matrix, int axis) {
  Shape shape = with_size(Shape(like.rank(), 1), axis, matrix.shape()[0]);
  shape.back() = matrix.shape()[1];
  return like.graph().add_constant(matrix.reshaped(shape));
}

/// Moves an axis to the end, and leaves one of length 1 in its place.
Value summed_last(Value x, int axis) { return unsqueeze(move_axis(x, axis, x.rank() - 1), axis); }

Value padded_to(Value x, int axis, int64_t length) { return pad(x, axis, 0, length - x.dim(axis)); }

class WinogradConvolution {
 public:
  WinogradConvolution(const Convolution& convolution, const std::vector<WinogradTile>& tiles)
      : original_(convolution), tiles_(tiles) {
    for (size_t i = 0; i < tiles.size(); ++i) {
      axes_.emplace_back(convolution.x.dim(2 + static_cast<int>(i)), convolution.windows[i],
                         tiles[i]);
      if (tiles[i].outputs > 1) transforms_.emplace_back(tile_axis(i), Transforms(tiles[i]));
    }
  }

  Value result(Epilogue epilogue) const {
    const Value x = padded_input(), w = weights();
    for (Value* operand : {&epilogue.bias, &epilogue.residual, &epilogue.slope})
      *operand = *operand ? in_tiles(*operand) : Value();
    Values bands;
    const int64_t tiles = axes_[0].tiles, height = band_tiles(w);
    for (int64_t first = 0; first < tiles; first += height)
      bands.push_back(band(x, w, epilogue, first, std::min(height, tiles - first)));
    Value y = concat(bands, tile_axis(0));
    Shape shape = {y.dim(0), 1, y.dim(1)};
    for (size_t i = 0; i < axes_.size(); ++i) shape.push_back(covered(i));
    y = reshape(y, shape);
    for (size_t i = 0; i < axes_.size(); ++i)
      y = slice(y, 3 + static_cast<int>(i), 0, axes_[i].outputs);
    return y;
  }

 private:
  /// The outputs along an axis, with those that fill its last tiles.
  int64_t covered(size_t i) const { return axes_[i].tiles * tiles_[i].outputs * axes_[i].phases; }

  /// The tiles of the first axis that go through all the passes together, so that the points of a
  /// large image stay in cache. Each band reads the weights again, and the rows that it overlaps.
  int64_t band_tiles(Value weights) const {
    constexpr int64_t cached_floats = 128 << 10, most_bands = 256;
    // Neighbouring bands both transform the rows that they share, which must be a small part.
    constexpr int64_t tiles_per_shared_row = 8;
    int64_t floats = original_.x.dim(0) * (original_.x.dim(1) + original_.weights.dim(0));
    for (size_t i = 0; i < axes_.size(); ++i)
      floats *= (i == 0 ? 1 : axes_[i].tiles) * tiles_[i].points() * axes_[i].phases;
    const int64_t most = std::max({divide_up(std::max(cached_floats, 2 * weights.size()), floats),
                                   tiles_per_shared_row * (axes_[0].window.extent() - 1),
                                   divide_up(axes_[0].tiles, most_bands)});
    return balanced(axes_[0].tiles, static_cast<int>(std::min(most, axes_[0].tiles)));
  }

  Value band(Value x, Value weights, Epilogue epilogue, int64_t first, int64_t count) const {
    const Window& window = axes_[0].window;
    const int64_t rows = tiles_[0].outputs;
    x = slice(x, tile_axis(0), first * window.hop * rows,
              ((count - 1) * window.hop + window.extent()) * rows + tiles_[0].taps - 1);
    for (Value* operand : {&epilogue.bias, &epilogue.residual, &epilogue.slope}) {
      if (*operand && operand->dim(tile_axis(0)) > 1)
        *operand = slice(*operand, tile_axis(0), first, count);
    }
    Value y = product(transformed(x), weights, 1 + static_cast<int>(axes_.size()));
    // The innermost axis goes first, so that the last pass has the longest rows.
    for (auto each = transforms_.rbegin(); each != transforms_.rend(); ++each) {
      const int within = each->first + 1;
      const Value points = summed_last(y, within);
      const Tensor& matrix = each->second.output;
      y = fused_product(points, matrix_for(points, matrix, within),
                        with_size(y.shape(), within, matrix.shape()[0]),
                        each + 1 == transforms_.rend() ? epilogue : Epilogue());
    }
    return y;
  }

  Value padded_input() const {
    Value x = original_.x;
    Shape shape = {x.dim(0), x.dim(1)};
    for (size_t i = 0; i < axes_.size(); ++i) {
      const int64_t length = axes_[i].input_tiles * tiles_[i].outputs + tiles_[i].taps - 1;
      x = padded_to(x, 2 + static_cast<int>(i), length * axes_[i].phases);
      shape.insert(shape.end(), {length, 1, axes_[i].phases});
    }
    return reshape(x, shape);
  }

  /// Also unfolded, as the first operand of a product.
  Value transformed(Value x) const {
    for (const auto& [axis, matrices] : transforms_) {
      x = unfold(x, axis, {matrices.input.shape()[0], matrices.output.shape()[0]});
      x = product(x, matrix_for(x, matrices.input, axis + 1), 1);
    }
    x = summed_last(x, 1);
    for (size_t i = 0; i < axes_.size(); ++i) x = unfold(x, tile_axis(i), axes_[i].window);
    return x;
  }

  Value weights() const {
    Value w = original_.weights;
    Shape shape = {w.dim(1), w.dim(0)};
    for (size_t i = 0; i < axes_.size(); ++i) {
      w = padded_to(w, 2 + static_cast<int>(i), axes_[i].window.size * tiles_[i].taps);
      shape.insert(shape.end(), {axes_[i].window.size, tiles_[i].taps, 1});
    }
    w = reshape(move_axis(w, 1, 0), shape);
    for (const auto& [axis, matrices] : transforms_) {
      w = summed_last(w, axis + 1);
      w = product(w, matrix_for(w, matrices.weights, axis + 1), 1);
    }
    w = summed_last(w, 0);
    for (size_t i = 0; i < axes_.size(); ++i) w = summed_last(w, tile_axis(i));
    return w;
  }

  Value in_tiles(Value operand) const {
    Shape shape = {operand.dim(0), operand.dim(2)};
    for (size_t i = 0; i < axes_.size(); ++i) {
      const int axis = 3 + static_cast<int>(i);
      if (operand.dim(axis) == 1) {
        shape.insert(shape.end(), 3, 1);
      } else {
        operand = padded_to(operand, axis, covered(i));
        shape.insert(shape.end(), {axes_[i].tiles, tiles_[i].outputs, axes_[i].phases});
      }
    }
    return reshape(operand, shape);
  }

  const Convolution& original_;
  const std::vector<WinogradTile>& tiles_;
  std::vector<TiledAxis> axes_;
  /// By the tile axis that each applies to.
  std::vector<std::pair<int, Transforms>> transforms_;
};

}  // namespace

TiledAxis::TiledAxis(int64_t length, const Window& original, const WinogradTile& tile)
    : outputs((length - original.extent()) / original.hop + 1),
      phases(tile.outputs > 1 ? original.dilation : 1),
      tiles(divide_up(outputs, tile.outputs * phases)),
      window(tile.outputs > 1 ? Window{divide_up(original.size, tile.taps)} : original),
      input_tiles(tile.outputs > 1 ? tiles + window.size - 1 : length) {}

Value winograd_convolve(const Convolution& convolution, const std::vector<WinogradTile>& tiles,
                        const Epilogue& epilogue) {
  return WinogradConvolution(convolution, tiles).result(epilogue);
}

}  // namespace runnel::ops
