// Layers that work along the axes between the batch and the channels.
#include <fmt/format.h>

#include <algorithm>

#include "api/builder/writer.h"
#include "ops/core/view.h"

namespace runnel::builder {
namespace {

using ConvKind = layers::Conv::Kind;

Shape per_axis(std::string_view what, const Shape& sizes, size_t count, int64_t least) {
  if (sizes.size() != 1 && sizes.size() != count)
    fail("its {} has {} sizes, but the input has {} spatial axes", what, sizes.size(), count);
  for (const int64_t size : sizes) {
    if (size < least || size > INT32_MAX) fail("its {} cannot be {}", what, size);
  }
  return sizes.size() == count ? sizes : Shape(count, sizes[0]);
}

struct Margins {
  Shape before, after;

  /// As ONNX lists them.
  Shape joined() const {
    Shape all = before;
    all.append_range(after);
    return all;
  }
};

Margins margins_of(std::string_view what, const Shape& sizes, size_t count) {
  if (sizes.size() != 2 * count)
    return {per_axis(what, sizes, count, 0), per_axis(what, sizes, count, 0)};
  const Shape pairs = per_axis(what, sizes, 2 * count, 0);
  Margins margins;
  for (size_t i = 0; i < pairs.size(); ++i)
    (i % 2 == 0 ? margins.before : margins.after).push_back(pairs[i]);
  return margins;
}

/// The windows of a convolution or a pool over the layer's input.
class Windows {
 public:
  Windows(const Writer& out, const Shape& size, const Shape& strides, const Shape& dilations,
          const layers::Padding& padding)
      : x_(out.float_input(3)),
        first_(out.first_spatial_axis()),
        count_(x_.rank() - 2),
        size_(per_axis("size", size, count_, 1)),
        strides_(per_axis("stride", strides, count_, 1)),
        dilations_(per_axis("dilation", dilations, count_, 1)),
        mode_(padding.mode),
        margins_(margins_of("padding", padding.sizes.empty() ? Shape{0} : padding.sizes, count_)),
        shape(x_.shape),
        attributes{{"kernel_shape", size_}, {"strides", strides_}} {
    if (mode_ != "valid" && mode_ != "same" && mode_ != "causal")
      fail("its padding is \"{}\", but must be valid, same, causal or sizes", mode_);
    if (mode_ != "valid" && !padding.sizes.empty()) fail("its padding has both a mode and sizes");
    if (mode_ == "causal" && count_ > 1)
      fail("causal padding needs one spatial axis, not {}", count_);
    if (is_past_one(dilations_)) attributes["dilations"] = dilations_;
  }

  void slide() {
    // With a stride, the padding depends on the length, which the options may still change.
    const bool is_automatic = mode_ == "same" && is_past_one(strides_);
    if (is_automatic && is_past_one(dilations_))
      fail("\"same\" padding takes a stride or a dilation, not both");
    for (size_t i = 0; i < count_; ++i) {
      if (mode_ != "valid") pad(i, extent(i) - 1);
      int64_t& length = shape[first_ + i];
      if (length == open) continue;
      const int64_t slack = margins_.before[i] + length + margins_.after[i] - extent(i);
      if (slack < 0) {
        fail("its window spans {}, but \"{}\" has shape {}", extent(i), x_.name,
             to_string(x_.shape));
      }
      length = slack / strides_[i] + 1;
    }
    if (is_automatic) {
      attributes["auto_pad"] = std::string("SAME_UPPER");
    } else {
      attributes["pads"] = margins_.joined();
    }
  }

  /// For a transposed convolution. Keras makes the output a whole number of strides long.
  void spread(const Shape& output_padding, bool is_keras) {
    if (mode_ == "causal") fail("a transposed convolution has no causal padding");
    if (mode_ == "same" && !output_padding.empty())
      fail("output_padding needs valid padding or sizes");
    Shape extra =
        per_axis("output_padding", output_padding.empty() ? Shape{0} : output_padding, count_, 0);
    const bool fills_stride = mode_ == "same" || (is_keras && output_padding.empty());
    for (size_t i = 0; i < count_; ++i) {
      if (mode_ == "same") pad(i, std::max<int64_t>(extent(i) - strides_[i], 0));
      if (fills_stride) extra[i] = std::max<int64_t>(strides_[i] - extent(i), 0);
      if (extra[i] >= std::max(strides_[i], dilations_[i]))
        fail("its output_padding must be less than its stride");
      int64_t& length = shape[first_ + i];
      if (length == open) continue;
      length = (length - 1) * strides_[i] + extent(i) + extra[i] - margins_.before[i] -
               margins_.after[i];
      if (length < 1) fail("its padding leaves nothing of the output");
    }
    attributes["pads"] = margins_.joined();
    attributes["output_padding"] = extra;
  }

  int64_t taps() const { return element_count(size_); }

 private:
  static bool is_past_one(const Shape& sizes) { return std::ranges::max(sizes) > 1; }
  int64_t extent(size_t i) const { return ops::Window{size_[i], 1, dilations_[i]}.extent(); }
  void pad(size_t i, int64_t total) {
    margins_.before[i] = mode_ == "causal" ? total : total / 2;
    margins_.after[i] = total - margins_.before[i];
  }

  const Flow& x_;
  size_t first_, count_;
  Shape size_, strides_, dilations_;
  std::string mode_;
  Margins margins_;

 public:
  Shape shape;
  Attributes attributes;
};

/// ONNX's layout is PyTorch's.
Value onnx_kernel(Value keras, ConvKind kind) {
  const int rank = keras.rank();
  if (kind == ConvKind::depthwise) {
    const Shape filters = with_size(keras.shape(), rank - 1, keras.dim(-2) * keras.dim(-1));
    keras = ops::reshape(keras, with_size(filters, rank - 2, 1));
  }
  return ops::move_axis(ops::move_axis(keras, rank - 2, 0), rank - 1, 0);
}

/// The first axis that ZeroPadding and Cropping change, and how many they do.
std::pair<int, size_t> edged_axes(const Writer& out) {
  const Flow& x = out.input();
  if (x.rank() < 2) fail("\"{}\" has no axis after its batch", x.name);
  return {x.rank() == 2 ? 1 : out.first_spatial_axis(), std::max(x.rank() - 2, 1)};
}

}  // namespace

Flow write(Writer& out, const layers::Conv& layer) {
  const Flow& x = out.float_input(3);
  const int64_t channels = fixed_length(x, out.channel_axis(x), "number of channels");
  const bool is_transposed = layer.kind == ConvKind::transposed,
             is_depthwise = layer.kind == ConvKind::depthwise;
  if (!is_transposed && !layer.output_padding.empty())
    fail("only a transposed convolution has output_padding");
  if (is_depthwise && layer.groups != 1) fail("a depthwise convolution takes no groups");
  const int64_t groups = is_depthwise ? channels : layer.groups;
  if (groups < 1 || channels % groups != 0)
    fail("{} channels do not divide into {} groups", channels, groups);

  const Value given = out.weights("kernel", layer.kernel);
  // Which of the two axes that are not spatial counts the inputs.
  const int side = out.is_keras() == is_transposed ? 1 : 0;
  const int64_t inputs =
      is_transposed || (is_depthwise && out.is_keras()) ? channels : channels / groups;
  if (given.rank() != x.rank() || given.dim(out.is_keras() ? side - 2 : side) != inputs) {
    Names axes(2, is_depthwise && out.is_keras() ? "multiplier" : "filters");
    axes[side] = std::to_string(inputs);
    axes.insert(out.is_keras() ? axes.begin() : axes.end(), x.rank() - 2, "size");
    fail("\"{}\" has shape {}, so the kernel must be [{}], not {}", x.name, to_string(x.shape),
         fmt::join(axes, ", "), to_string(given.shape()));
  }
  const Value kernel = out.is_keras() ? onnx_kernel(given, layer.kind) : given;
  const int64_t filters = is_transposed ? kernel.dim(1) * groups : kernel.dim(0);
  if (filters % groups != 0) fail("{} filters do not divide into {} groups", filters, groups);

  Windows windows(out, {kernel.shape().begin() + 2, kernel.shape().end()}, layer.strides,
                  layer.dilations, layer.padding);
  is_transposed ? windows.spread(layer.output_padding, out.is_keras()) : windows.slide();
  windows.attributes["group"] = groups;
  const Value bias =
      is_given(layer.bias) ? out.weights("bias", layer.bias, Shape{filters}) : Value();
  const Name y =
      out.add(is_transposed ? "ConvTranspose" : "Conv",
              {out.channels_first(x), out.constant("kernel", kernel), out.constant("bias", bias)},
              windows.attributes);
  return out.from_channels_first(activate(out, layer.activation, y, 1),
                                 with_size(windows.shape, out.channel_axis(x), filters));
}

Flow write(Writer& out, const layers::Pool& layer) {
  using enum layers::Pooling;
  Windows windows(out, layer.size, layer.strides.empty() ? layer.size : layer.strides, {1},
                  layer.padding);
  windows.slide();
  // Keras's average leaves its padding out, and PyTorch's counts it.
  if (layer.kind != max)
    windows.attributes["count_include_pad"] = int64_t{layer.kind == sum || !out.is_keras()};
  Name y = out.add(layer.kind == max ? "MaxPool" : "AveragePool", {out.channels_first(out.input())},
                   windows.attributes);
  if (layer.kind == sum) y = out.add("Mul", {y, out.number(static_cast<float>(windows.taps()))});
  return out.from_channels_first(y, windows.shape);
}

Flow write(Writer& out, const layers::GlobalPool& layer) {
  using enum layers::Pooling;
  const Flow& x = out.float_input(3);
  const Axes spatial = axis_range(2, x.rank());
  const Shape axes(spatial.begin(), spatial.end());
  Names operands = {out.channels_first(x)};
  Attributes attributes = {{"keepdims", int64_t{0}}};
  // In this opset only the sum takes its axes as an input.
  if (layer.kind == sum) {
    operands.push_back(out.integers(axes));
  } else {
    attributes["axes"] = axes;
  }
  return {out.add(layer.kind == max   ? "ReduceMax"
                  : layer.kind == sum ? "ReduceSum"
                                      : "ReduceMean",
                  operands, attributes),
          x.type,
          {x.shape[0], x.shape[out.channel_axis(x)]}};
}

Flow write(Writer& out, const layers::ZeroPadding& layer) {
  const Flow& x = out.input();
  const auto [first, count] = edged_axes(out);
  const Margins margins = margins_of("padding", layer.padding, count);
  Shape shape = x.shape, pads(2 * x.rank());
  for (size_t i = 0, axis = first; i < count; ++i, ++axis) {
    pads[axis] = margins.before[i];
    pads[x.rank() + axis] = margins.after[i];
    if (shape[axis] != open) shape[axis] += margins.before[i] + margins.after[i];
  }
  return {out.add("Pad", {x.name, out.integers(pads)}), x.type, shape};
}

Flow write(Writer& out, const layers::Cropping& layer) {
  const Flow& x = out.input();
  const auto [first, count] = edged_axes(out);
  const Margins margins = margins_of("cropping", layer.cropping, count);
  Shape shape = x.shape, axes, ends;
  for (size_t i = 0, axis = first; i < count; ++i, ++axis) {
    axes.push_back(static_cast<int64_t>(axis));
    ends.push_back(margins.after[i] > 0 ? -margins.after[i] : INT64_MAX);
    if (shape[axis] == open) continue;
    shape[axis] -= margins.before[i] + margins.after[i];
    if (shape[axis] < 1)
      fail("it leaves nothing of axis {} of \"{}\", which is {}", axis, x.name, to_string(x.shape));
  }
  return {out.add("Slice",
                  {x.name, out.integers(margins.before), out.integers(ends), out.integers(axes)}),
          x.type, shape};
}

Flow write(Writer& out, const layers::UpSampling& layer) {
  const Flow& x = out.float_input(3);
  Shape shape = x.shape;
  std::vector<float> scales = {1, 1};
  int axis = out.first_spatial_axis();
  for (const int64_t repeats : per_axis("size", layer.size, x.rank() - 2, 1)) {
    scales.push_back(static_cast<float>(repeats));
    if (int64_t& length = shape[axis++]; length != open) length *= repeats;
  }
  // Half-pixel centres lie well inside their source, so no rounding error can pick its neighbour.
  const Name factors = out.constant("scales", Weights(Tensor::of({x.rank()}, scales)));
  return out.from_channels_first(out.add("Resize", {out.channels_first(x), "", factors}), shape);
}

}  // namespace runnel::builder
