#include "ops/core/integer_windows.h"

#include <fmt/format.h>

#include <algorithm>

#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/dot_packing.h"
#include "ops/core/elementwise.h"
#include "ops/core/requantisation.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

using kernels::IntegerProductParams;
using kernels::WindowAxis;
using kernels::WindowParams;
using kernels::Windows;

enum ImageAxis { batch_axis, y_axis, x_axis, group_axis, channel_axis };

constexpr int word_bytes = 4;

/// Makes the taps of an axis with no padding part of the run of channels, where they continue it.
void join_taps(WindowAxis& axis, kernels::Index& channels) {
  if (axis.is_padded() || axis.dilation * axis.stride != channels) return;
  channels *= axis.taps;
  axis.taps = 1;
}

/// The least that the output must start before the input, if by the time pixel p is written nothing
/// is left to read before `unread(p)`.
template <class Unread>
int64_t lead_of(const Windows& w, int64_t pixel_bytes, Unread unread) {
  int64_t lead = INT32_MIN;
  int64_t lowest = INT32_MAX;
  for (int64_t pixel = w.y.outputs * w.x.outputs; pixel-- > 0;) {
    lowest = std::min(lowest, unread(pixel));
    lead = std::max(lead, pixel * w.output_stride + pixel_bytes - lowest);
  }
  return lead;
}

/// The offset of the first input in a pixel's window, skipping its first `rows`. Past the last
/// pixel there is nothing to read.
int64_t window_start(const Windows& w, int64_t pixel, int64_t rows = 0) {
  if (pixel >= w.y.outputs * w.x.outputs) return INT32_MAX;
  const auto along = [](const WindowAxis& axis, int64_t output, int64_t skipped) {
    return std::max<int64_t>(output * axis.hop + skipped - axis.before, 0) * axis.stride;
  };
  return along(w.y, pixel / w.x.outputs, rows) + along(w.x, pixel % w.x.outputs, 0);
}

class WindowLowering {
 public:
  WindowLowering(Lowering& lowering, const IntegerWindows& op, Node& node)
      : lowering_(lowering),
        op_(op),
        inputs_(node.inputs),
        result_(node.output()),
        graph_(*node.graph),
        is_depthwise_(result_.dim(group_axis) > 1 && result_.dim(channel_axis) == 1 &&
                      inputs_[0].dim(channel_axis) == 1),
        groups_(is_depthwise_ ? 1 : result_.dim(group_axis)) {
    const int adjacent = is_depthwise_ ? group_axis : channel_axis;
    input_ = lowering.contiguous(inputs_[0], adjacent);
    place_output(adjacent);
    w_ = {op.y, op.x, input_.shape[adjacent], result_.dim(adjacent), w_.output_stride};
    w_.y.stride = input_.strides[y_axis];
    w_.x.stride = input_.strides[x_axis];
    w_.low = static_cast<int32_t>(op.params.low);
    w_.high = static_cast<int32_t>(op.params.high);
  }

  void lower() { is_depthwise_ ? lower_depthwise() : lower_convolution(); }

 private:
  Value weights() const { return inputs_[IntegerProductParams::b]; }
  int64_t pixels() const { return w_.y.outputs * w_.x.outputs; }
  bool is_padded() const { return w_.y.is_padded() || w_.x.is_padded(); }
  int64_t output_pixel_bytes() const {
    return w_.filters * static_cast<int64_t>(size_of(output_.type));
  }
  template <class T>
  View constant(const std::vector<T>& values) {
    return lowering_.view(graph_.add_constant(Tensor::of({std::ssize(values)}, values)));
  }

  /// The kernels step through the output's pixels with one stride.
  void place_output(int adjacent) {
    const Axes order = moved_last(axis_range(0, result_.rank()), {adjacent});
    const auto pixel_loops = [&] {
      return loops_over<1>(output_.shape, {y_axis, x_axis}, {output_}, StrideUnit::bytes);
    };
    output_ = lowering_.allocate(result_, order, 1);
    if (pixel_loops().size() > 1) {
      output_ = lowering_.temporary(result_.type(), result_.shape(), order);
      lowering_.bind(result_, output_);
    }
    w_.output_stride = pixel_loops().empty() ? 0 : pixel_loops()[0].stride[0];
  }

  /// Whether every pixel that is read starts at a whole word.
  bool is_aligned() const {
    const int64_t across_groups = groups_ > 1 ? input_.strides[group_axis] : 0;
    const auto steps_by_words = [](const WindowAxis& axis) {
      const int64_t between =
          (axis.outputs > 1 ? axis.hop : 0) | axis.before | (axis.taps > 1 ? axis.dilation : 0);
      return between * axis.stride % word_bytes == 0;
    };
    return (input_.offset | input_.strides[batch_axis] | across_groups) % word_bytes == 0 &&
           steps_by_words(w_.y) && steps_by_words(w_.x);
  }

  /// Gives each run of channels whole steps, unless that wastes more than a copy into a line costs.
  /// Returns the weights as rows of those steps.
  Tensor choose_steps() {
    const int64_t step = lowering_.geometry().dot_bytes;
    const int64_t runs = w_.y.taps * w_.x.taps;
    const int64_t by_runs = runs * divide_up(w_.channels, step);
    const int64_t by_line = divide_up(runs * w_.channels, step);
    // Copying a step costs about as much as multiplying it by this many filters.
    constexpr int64_t line_step_cost = 2;
    const bool needs_words = step == word_bytes;
    w_.has_line = (needs_words && !is_aligned()) ||
                  (by_runs - by_line) * w_.filters > by_line * line_step_cost;
    w_.steps = w_.has_line ? by_line : by_runs;
    const int64_t count = groups_ * w_.filters;
    Value rows = reshape(weights(), {count, runs, w_.channels});
    if (!w_.has_line) rows = pad(rows, 2, 0, round_up(w_.channels, step) - w_.channels);
    rows = reshape(rows, {count, rows.size() / count});
    if (runs == 1 && pixels() == 1 && !w_.has_line && !is_padded()) choose_pieces();
    return evaluate(pad(rows, 1, 0, w_.pieces * w_.steps * step - rows.dim(1)));
  }

  void choose_pieces() {
    // With this much in a piece, storing and loading the sums between pieces costs about 1%.
    constexpr int64_t piece_bytes = 512;
    const int step = lowering_.geometry().dot_bytes;
    const int64_t patch_bytes = w_.steps * patch_step_bytes(step);
    if (patch_bytes <= piece_bytes + word_bytes * w_.filters) return;
    const int64_t fewest = divide_up(patch_bytes, piece_bytes);
    w_.pieces = fewest;
    for (int64_t pieces = fewest; pieces < 2 * fewest; ++pieces) {
      if (round_up(w_.steps, pieces) < round_up(w_.steps, w_.pieces)) w_.pieces = pieces;
    }
    w_.steps = divide_up(w_.steps, w_.pieces);
    w_.channels = w_.steps * step;
  }

  void lower_convolution() {
    join_taps(w_.x, w_.channels);
    if (w_.x.taps == 1 && !w_.x.is_padded()) join_taps(w_.y, w_.channels);
    const int step = lowering_.geometry().dot_bytes;
    const Tensor rows = choose_steps();
    const FilterRows filters = {rows.values<int8_t>(), rows.shape()[1]};
    kernels::ConvolutionParams params;
    const kernels::DotTile tile = params.tile =
        dot_tile(pixels(), w_.filters, can_overlay(filters, step), step);
    std::vector<int8_t> packed;
    for (int64_t group = 0; group < groups_; ++group) {
      const int64_t size = w_.filters * filters.depth;
      pack_dots({filters.weights.subspan(group * size, size), filters.depth}, tile, w_.pieces, step,
                packed);
    }
    // Small code takes the last pixels one at a time.
    const int64_t in_tiles = pixels() - pixels() % tile.rows;
    const int64_t lead = lead_of(w_, output_pixel_bytes(), [&](int64_t pixel) {
      return window_start(w_, pixel < in_tiles ? round_up(pixel + 1, tile.rows) : pixel + 1);
    });
    w_.sums_offset = round_up(tile.rows * w_.steps * patch_step_bytes(step), word_bytes);
    const int64_t line_bytes = w_.has_line ? (w_.steps + 1) * step : 0;
    emit(params, filters, tile, packed, w_.sums_offset + std::max(sum_bytes(tile), line_bytes),
         lead);
  }

  int64_t sum_bytes(kernels::DotTile tile) const {
    const int64_t all = round_up(w_.filters, tile.filters);
    const int64_t held = w_.pieces > 1 ? all : std::min<int64_t>(all, tile.block_filters());
    return ((tile.rows - 1) * int64_t{kernels::DotTile::block} +
            round_up(held, lowering_.geometry().lanes)) *
           word_bytes;
  }

  kernels::Ring ring() const {
    if (!is_padded()) return {false, false, w_.x.stride, w_.y.dilation * w_.y.stride, w_.y.taps};
    const int64_t pixel_bytes = round_up(w_.channels, word_bytes);
    const bool rows_stay = w_.y.outputs > 1 && w_.y.dilation == 1 && w_.y.hop < w_.y.taps;
    return {true, (w_.y.stride | w_.x.stride) % word_bytes == 0 && is_aligned(), pixel_bytes,
            w_.x.span() * pixel_bytes, rows_stay ? 2 * w_.y.taps - 1 : w_.y.taps};
  }

  void lower_depthwise() {
    w_.ring = ring();
    const bool rows_stay = w_.ring.weight_rows > w_.y.taps;
    const int lanes = lowering_.geometry().lanes;
    const Value taps = reshape(weights(), {w_.filters, w_.y.taps, w_.x.taps});
    Value stored = pad(taps, 0, 0, round_up(w_.filters, lanes) - w_.filters);
    if (rows_stay) stored = concat({stored, slice(stored, 1, 0, w_.y.taps - 1)}, 1);
    stored = reshape(stored, {stored.dim(0) / lanes, lanes, stored.dim(1) * w_.x.taps});
    const Tensor packed = evaluate(transpose(stored, {0, 2, 1}));
    const Tensor rows = evaluate(taps);
    const int64_t lead = lead_of(w_, output_pixel_bytes(), [&](int64_t pixel) {
      if (!w_.ring.exists) {
        const int64_t others = kernels::depthwise_tile_pixels(lanes) - 1;
        return window_start(w_, pixel - std::min(others, pixel % w_.x.outputs));
      }
      return window_start(w_, round_up(pixel + 1, w_.x.outputs),
                          rows_stay ? w_.y.taps - w_.y.hop : 0);
    });
    const auto bytes = packed.values<int8_t>();
    emit(kernels::DepthwiseParams(), {rows.values<int8_t>(), w_.y.taps * w_.x.taps}, {},
         {bytes.begin(), bytes.end()}, w_.ring.exists ? w_.ring.row_stride * w_.y.taps : 0, lead);
  }

  /// A start that is known only at run time belongs to int32 results, whose records are the starts.
  View records(WindowParams& params, FilterRows filters, kernels::DotTile tile) {
    const auto numbers = [&](int input) {
      const Value value = inputs_[input];
      return value && value.is_constant() ? evaluate_integers(value)
                                          : std::vector<int64_t>(filters.count());
    };
    const auto starts = numbers(IntegerProductParams::bias);
    const auto multipliers = numbers(IntegerProductParams::multiplier);
    const auto shifts = numbers(IntegerProductParams::shifts);
    std::vector<ChannelSum> channels;
    for (int64_t i = 0; i < filters.count(); ++i) {
      channels.push_back({filters[i],
                          static_cast<int32_t>(starts[i]),
                          dot_correction(filters[i], tile),
                          {static_cast<int32_t>(multipliers[i]), static_cast<int32_t>(shifts[i])}});
    }
    const Records made = records_for(channels, groups_, op_.params, lowering_.geometry().lanes);
    params.requantisation = made.requantisation;
    const int64_t width = std::ssize(made.words) / groups_;
    Value words = graph_.add_constant(Tensor::of({groups_, width}, made.words));
    if (const Value start = inputs_[IntegerProductParams::bias]; !start.is_constant())
      words = words + pad(reshape(start, {groups_, w_.filters}), 1, 0, width - w_.filters);
    return lowering_.dense(words);
  }

  template <class Params>
  void emit(Params params, FilterRows filters, kernels::DotTile tile,
            const std::vector<int8_t>& packed, int64_t workspace_bytes, int64_t lead) {
    const int64_t step = lowering_.geometry().dot_bytes;
    params.windows = w_;
    std::vector<Operand> operands(WindowParams::operand_count);
    operands[WindowParams::input] = input_;
    View scaling;
    if (op_.params.reduction == kernels::Reduction::max) {
      params.requantisation.rounding = kernels::Rounding::largest;
    } else {
      operands[WindowParams::weights] = constant(packed);
      operands[WindowParams::records] = scaling = records(params, filters, tile);
    }
    operands[WindowParams::output] = output_;
    if (is_padded()) {
      const int64_t bytes = round_up(w_.channels * (is_depthwise_ ? 1 : w_.x.taps),
                                     std::max<int64_t>(step, word_bytes));
      operands[WindowParams::padding] = constant(std::vector(bytes, op_.padding));
    }
    if (workspace_bytes > 0)
      operands[WindowParams::workspace] = lowering_.temporary(DataType::int8, {workspace_bytes});
    for (Operand& operand : operands) operand.reads_ahead = false;
    const bool is_ragged = w_.channels % std::max<int64_t>(step, word_bytes) != 0;
    operands[WindowParams::input].overread =
        static_cast<int>(w_.pieces > 1 || is_ragged ? w_.pieces * std::max<int64_t>(step, 4) : 0);

    const auto element = static_cast<int64_t>(size_of(output_.type));
    LoopList<WindowParams::operand_count> outer;
    if (groups_ > 1) {
      outer.push_back({groups_,
                       {input_.strides[group_axis], std::ssize(packed) / groups_,
                        scaling.strides[0] * word_bytes, output_.strides[group_axis] * element}});
    }
    if (const int64_t batch = result_.dim(batch_axis); batch > 1) {
      outer.push_back(
          {batch, {input_.strides[batch_axis], 0, 0, output_.strides[batch_axis] * element}});
    }
    assign(params.outer, outer);
    if (outer.empty() && std::min({w_.y.stride, w_.x.stride, w_.output_stride}) >= 0)
      operands[WindowParams::output].follows = {WindowParams::input, lead};
    const int64_t terms = weights().size() / weights().dim(0) / weights().dim(1);
    lowering_.emit(params, std::move(operands), output_).macs =
        op_.params.has_b ? result_.size() * terms : 0;
  }

  Lowering& lowering_;
  const IntegerWindows& op_;
  Values inputs_;
  Value result_;
  Graph& graph_;
  bool is_depthwise_;
  /// Those that the kernel's outer loop runs over.
  int64_t groups_;
  View input_, output_;
  Windows w_;
};

}  // namespace

std::string IntegerWindows::describe() const {
  const auto text = [](const WindowAxis& axis) {
    return axis.fields([](const char*, auto... fields) { return to_string(Shape{fields...}); });
  };
  return fmt::format(
      "integer_windows y={} x={} padding={} zero_point={} low={} high={} once={} kind={}/{}",
      text(y), text(x), padding, params.zero_point, params.low, params.high, params.rounds_once,
      params.has_b, static_cast<int>(params.reduction));
}

Values IntegerWindows::apply(const Values& inputs) const {
  const Value weights = inputs[IntegerProductParams::b];
  return {emit(*this, inputs, params.rescales ? DataType::int8 : DataType::int32,
               {inputs[0].dim(batch_axis), y.outputs, x.outputs, weights.dim(0), weights.dim(1)})};
}

void IntegerWindows::lower(Lowering& lowering, Node& node) const {
  WindowLowering(lowering, *this, node).lower();
}

}  // namespace runnel::ops
