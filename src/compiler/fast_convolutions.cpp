#include "compiler/passes.h"

#include <algorithm>

#include "compiler/rewrite.h"
#include "ops/core/winograd.h"
#include "ops/sparse/choice.h"
#include "ops/sparse/products.h"

namespace runnel {
namespace {

using ops::Convolution;
using ops::WinogradTile;
using Tiles = std::vector<WinogradTile>;

/// The convolution of one group and one or two spatial axes that has these operands, if any does.
std::optional<Convolution> convolution_of(Value a, Value weights, int depth_rank) {
  const int space = depth_rank - 1;
  if (space < 1 || space > 2 || a.rank() != 4 + 2 * space || !weights.is_constant()) return {};
  Convolution found = {{}, {}, std::vector<ops::Window>(space)};
  int unfolded_axis = 2 + space;
  for (Value x = a; ops::as_view(x.node()) != nullptr; x = x.input()) {
    const auto* unfold = x.made_by<ops::Unfold>();
    if (unfold == nullptr) continue;
    if (unfold->axis < 2 || unfold->axis >= unfolded_axis) break;
    unfolded_axis = unfold->axis;
    found.windows[unfolded_axis - 2] = unfold->window;
    found.x = x.input();
  }
  if (!found.x || found.x.rank() < 2 + space) return {};
  const Shape shape(found.x.shape().begin(), found.x.shape().begin() + 2 + space);
  Shape kernel = {weights.dim(2), shape[1]}, strides, dilations;
  for (int i = 0; i < space; ++i) {
    if (found.windows[i].extent() > shape[2 + i]) return {};
    kernel.push_back(found.windows[i].size);
    strides.push_back(found.windows[i].hop);
    dilations.push_back(found.windows[i].dilation);
  }
  if (element_count(shape) != found.x.size() || element_count(kernel) != weights.size()) return {};
  found.x = ops::reshape(found.x, shape);
  found.weights = ops::reshape(weights, kernel);
  // Equal nodes are one node, so building it again shows whether the guess is right.
  Value again = ops::convolve(found.x, found.weights, strides, dilations, 1);
  if (again.made_by<ops::Reshape>() != nullptr) again = again.input();
  if (again.is_constant() || again.node().inputs != Values{a, weights}) return {};
  return found;
}

Tiles tiles_for(const ops::Window& window) {
  Tiles tiles = {{}};
  if (window.hop > 1 || window.size == 1) return tiles;
  for (int64_t outputs = 2; outputs < ops::max_winograd_points; ++outputs) {
    for (const WinogradTile tile : {WinogradTile{outputs, window.size}, {outputs, outputs}}) {
      if (tile.taps <= window.size && tile.points() <= ops::max_winograd_points)
        tiles.push_back(tile);
    }
  }
  return tiles;
}

/// In multiply-adds of whole vectors.
double estimated_cost(const Convolution& convolution, const Tiles& tiles, int lanes) {
  // What starting and storing a sum costs, and a step.
  constexpr double sum_cost = 4;
  constexpr double step_cost = 300;
  // Reading the weights takes as long as a row or so, and longer if they crowd L2.
  constexpr double cached_bytes = 256 << 10;
  // Fitted to timings: the speed that copies leave, and how far a transform is from the peak rate.
  constexpr double speed_with_copies = 0.75;
  constexpr double outer_slowness = 1.2, inner_slowness = 1.3, one_vector_slowness = 2.4;
  constexpr double rows_from_cache = 1, rows_from_beyond = 3;
  const auto real = [](int64_t count) { return static_cast<double>(count); };
  const double batch = real(convolution.x.dim(0));
  const double channels = real(convolution.x.dim(1)), filters = real(convolution.weights.dim(0));

  std::vector<ops::TiledAxis> axes;
  double rows = batch, points = 1, depth = channels, inputs = batch * channels;
  for (size_t i = 0; i < tiles.size(); ++i) {
    const auto& axis = axes.emplace_back(convolution.x.dim(2 + static_cast<int>(i)),
                                         convolution.windows[i], tiles[i]);
    rows *= real(axis.tiles * axis.phases);
    points *= real(tiles[i].points());
    depth *= real(axis.window.size);
    inputs *= real(axis.input_tiles * tiles[i].outputs * axis.phases);
  }
  const double weights = points * depth * filters;
  const double waiting_rows =
      weights * sizeof(float) > cached_bytes ? rows_from_beyond : rows_from_cache;
  // Vectors run along the filters, or along the last axis, which takes copies once it is tiled.
  const auto fill = [&](int64_t length) { return real(length) / real(round_up(length, lanes)); };
  const double along_last =
      fill(axes.back().tiles * axes.back().phases) * (points > 1 ? speed_with_copies : 1);
  double cost = points * filters * (rows + waiting_rows) * (depth + sum_cost) /
                std::max(fill(convolution.weights.dim(0)), along_last);
  double sums = points * filters * rows;
  for (const WinogradTile& tile : tiles) {
    if (tile.outputs == 1) continue;
    // Along the innermost axis only the channels are left to fill a tile's vectors.
    const auto slowness = [&](double width) {
      return &tile == &tiles.back() ? std::max(inner_slowness, one_vector_slowness * lanes / width)
                                    : outer_slowness;
    };
    const double growth = real(tile.points()) / real(tile.outputs);
    inputs *= growth;
    sums /= growth;
    cost += (inputs * slowness(channels) + sums * slowness(filters)) *
                (real(tile.points()) + sum_cost) +
            2 * step_cost * lanes;
  }
  return cost / lanes;
}

std::optional<Tiles> cheapest_tiles(const Convolution& convolution, int lanes) {
  constexpr double least_gain = 1.3;
  // The errors of two axes multiply.
  constexpr int64_t most_points = 36;
  const size_t space = convolution.windows.size();
  double least = estimated_cost(convolution, Tiles(space), lanes) / least_gain;
  std::optional<Tiles> best;
  for (const WinogradTile& first : tiles_for(convolution.windows[0])) {
    for (const WinogradTile& second : space == 2 ? tiles_for(convolution.windows[1]) : Tiles(1)) {
      if (first.points() * second.points() > most_points) continue;
      Tiles tiles = {first, second};
      tiles.resize(space);
      const double cost = estimated_cost(convolution, tiles, lanes);
      if (cost < least) std::tie(least, best) = std::pair(cost, tiles);
    }
  }
  return best;
}

}  // namespace

void use_fast_convolutions(Graph& graph, const kernels::Geometry& geometry) {
  const int lanes = geometry.lanes;
  ops::MostlyZero is_mostly_zero;
  rewrite(graph,
          [&](const Node& node, const Values& inputs, const UseCounts&) -> std::optional<Value> {
            const TensorType& result = node.outputs[0];
            if (!ops::is_product(node) || result.type != DataType::float32) return {};
            const auto convolution = convolution_of(
                inputs[0], inputs[1], inputs[0].rank() - static_cast<int>(result.shape.size()));
            const auto tiles = convolution ? cheapest_tiles(*convolution, lanes) : std::nullopt;
            if (!tiles) return {};
            const double gain = estimated_cost(*convolution, Tiles(tiles->size()), lanes) /
                                estimated_cost(*convolution, *tiles, lanes);
            // The transform would fill in the zeros.
            if (is_mostly_zero(inputs[1]) &&
                ops::sparse_convolution_gain(inputs[0], inputs[1], result.shape, geometry) > gain)
              return {};
            return ops::winograd_convolve(*convolution, *tiles, ops::epilogue_of(node, inputs));
          });
}

}  // namespace runnel
