// Resize and Upsample. Interpolation is separable, so each axis is a gather and a weighted sum.
#include <algorithm>
#include <cmath>

#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

struct ResizedAxis {
  int axis;
  int64_t from;
  int64_t to = 0;
  double scale = 1;
  /// The region of interest, as fractions of the input.
  double start = 0, end = 1;
};

/// Before opset 11 there is one way to map coordinates and to round them.
bool is_legacy(const Call& call) { return call.opset() < 11; }

std::string mapping_of(const Call& call) {
  return call.text("coordinate_transformation_mode", is_legacy(call) ? "asymmetric" : "half_pixel");
}

/// Where output element `index` lies in the input.
double coordinate(std::string_view mapping, const ResizedAxis& resized, int64_t index) {
  const auto& [axis, from, to, scale, start, end] = resized;
  const double x = static_cast<double>(index), last = static_cast<double>(from - 1);
  if (mapping == "asymmetric") return x / scale;
  if (mapping == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
  if (mapping == "align_corners") return to > 1 ? x * last / (to - 1) : 0;
  if (mapping == "tf_crop_and_resize") {
    return to > 1 ? start * last + x * (end - start) * last / (to - 1) : (start + end) / 2 * last;
  }
  if (mapping == "pytorch_half_pixel" && to == 1) return 0;
  if (mapping == "half_pixel_symmetric") return (x - (to - 1) / 2.0) / scale + last / 2;
  return (x + 0.5) / scale - 0.5;
}

int64_t clamped_index(double position, int64_t length) {
  return static_cast<int64_t>(std::clamp<double>(position, 0, length - 1));
}

Value resize_nearest(const Call& call, Value x, const ResizedAxis& resized,
                     const std::vector<double>& coordinates) {
  const char* legacy_rounding = resized.scale < 1 ? "ceil" : "floor";
  const std::string rounding =
      call.text("nearest_mode", is_legacy(call) ? legacy_rounding : "round_prefer_floor");
  const int64_t repeats = resized.to / resized.from;
  bool is_repetition = resized.to % resized.from == 0;
  std::vector<int64_t> indices;
  for (double exact : coordinates) {
    // Scales are float32, so 1 / 0.33333334 is meant as 3.
    const double position = static_cast<float>(exact);
    const double nearest = rounding == "floor"               ? std::floor(position)
                           : rounding == "ceil"              ? std::ceil(position)
                           : rounding == "round_prefer_ceil" ? std::floor(position + 0.5)
                                                             : std::ceil(position - 0.5);
    const int64_t index = clamped_index(nearest, resized.from);
    is_repetition = is_repetition && index == std::ssize(indices) / repeats;
    indices.push_back(index);
  }
  if (is_repetition) return repeat_elements(x, resized.axis, repeats);
  return gather(x, integer_table(call.graph(), {resized.to}, indices), resized.axis);
}

/// Keys's cubic convolution kernel.
double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

Value resize_smoothly(const Call& call, Value x, const ResizedAxis& resized,
                      const std::vector<double>& coordinates) {
  const bool is_cubic = call.text("mode", "nearest") == "cubic";
  const bool excludes_outside = call.flag("exclude_outside");
  const double a = call.real("cubic_coeff_a", -0.75f);
  // Antialiasing stretches the filter to the spacing of the outputs.
  const double stretch = call.flag("antialias") ? std::max(1.0, 1 / resized.scale) : 1;
  const int64_t reach = clamped_index(std::ceil((is_cubic ? 2 : 1) * stretch), INT32_MAX);
  const Shape shape = {2 * reach, resized.to};

  std::vector<int64_t> indices(table_size(shape));
  std::vector<double> weights(indices.size());
  for (int64_t output = 0; output < resized.to; ++output) {
    const double centre = coordinates[output];
    double position = std::floor(centre) - static_cast<double>(reach - 1), total = 0;
    for (size_t tap = output; tap < weights.size(); tap += resized.to, ++position) {
      const double distance = std::abs(position - centre) / stretch;
      indices[tap] = clamped_index(position, resized.from);
      if (excludes_outside && position != static_cast<double>(indices[tap])) continue;
      total += weights[tap] = is_cubic ? cubic_weight(distance, a) : std::max(1 - distance, 0.0);
    }
    if (total == 0) continue;
    for (size_t tap = output; tap < weights.size(); tap += resized.to) weights[tap] /= total;
  }
  const Value taps = gather(x, integer_table(call.graph(), shape, indices), resized.axis);
  const Value factors = number_table(call.graph(), x.type(), shape, weights);
  const Value weighted = taps * align_to_axis(factors, resized.axis, taps.rank());
  return squeeze(reduce(Reduction::sum, weighted, {resized.axis}), resized.axis);
}

std::vector<double> given_scales(const Call& call) {
  if (call.has("scales")) {
    const auto& scales = call.attribute<std::vector<float>>("scales");
    return {scales.begin(), scales.end()};
  }
  const size_t index = is_legacy(call) ? 1 : 2;
  const bool is_given = call.has_input(index) && call.input(index).size() > 0;
  return is_given ? call.constant_numbers(index) : std::vector<double>{};
}

void set_length(ResizedAxis& resized, double length) {
  if (!(length >= 0 && length <= INT32_MAX) || (resized.from == 0 && length >= 1)) {
    fail("cannot resize axis {} from {} to {}", resized.axis, resized.from, length);
  }
  resized.to = static_cast<int64_t>(length);
}

void apply_sizes(const Call& call, std::vector<ResizedAxis>& axes) {
  vector_input(call, 3, std::ssize(axes), "axes to resize");
  const std::vector<double> sizes = call.constant_numbers(3);
  for (size_t index = 0; index < axes.size(); ++index) {
    set_length(axes[index], sizes[index]);
    if (axes[index].from > 0) axes[index].scale = sizes[index] / axes[index].from;
  }
  const std::string policy = call.text("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch" || axes.empty()) return;
  const auto [least, most] = std::ranges::minmax(axes, {}, &ResizedAxis::scale);
  for (ResizedAxis& resized : axes) {
    resized.scale = policy == "not_larger" ? least.scale : most.scale;
    set_length(resized, resized.scale * resized.from + 0.5);
  }
}

std::vector<ResizedAxis> resized_axes(const Call& call, Value x) {
  std::vector<ResizedAxis> axes;
  for (int axis :
       call.has("axes") ? resolve_axes(call.integers("axes"), x.rank()) : axis_range(0, x.rank())) {
    axes.push_back({axis, x.dim(axis)});
  }
  if (mapping_of(call) == "tf_crop_and_resize") {
    vector_input(call, 1, 2 * std::ssize(axes), "bounds of the region");
    const std::vector<double> region = call.constant_numbers(1);
    if (!std::ranges::all_of(region, [](double bound) { return std::abs(bound) <= INT32_MAX; })) {
      fail("the region of interest is not finite");
    }
    for (size_t index = 0; index < axes.size(); ++index) {
      axes[index].start = region[index];
      axes[index].end = region[index + axes.size()];
    }
  }

  const std::vector<double> scales = given_scales(call);
  const bool has_sizes = call.has_input(3) && call.input(3).size() > 0;
  if (has_sizes == !scales.empty()) fail("it needs either scales or sizes");
  if (has_sizes) {
    apply_sizes(call, axes);
    return axes;
  }
  if (scales.size() != axes.size())
    fail("it has {} scales for {} axes", scales.size(), axes.size());
  for (size_t index = 0; index < axes.size(); ++index) {
    axes[index].scale = scales[index];
    // In float32, as ONNX's shape inference does it, so that 10 x 0.7 is 7.
    set_length(axes[index],
               static_cast<float>(scales[index]) * static_cast<float>(axes[index].from));
  }
  return axes;
}

Operands resize(const Call& call) {
  const Value input = call.input(0);
  const std::string mapping = mapping_of(call);
  const bool is_nearest = call.text("mode", "nearest") == "nearest";
  const bool is_rounded = !is_nearest && !is_floating(input.type());
  Value x = is_rounded ? cast(input, DataType::float64) : input;
  Value is_inside = filled(call.graph(), DataType::boolean, {}, 1);

  for (const ResizedAxis& resized : resized_axes(call, input)) {
    if (resized.to == 0) {
      x = slice(x, resized.axis, 0, 0);
      continue;
    }
    if (resized.scale == 1 && resized.start == 0 && resized.end == 1) continue;
    std::vector<double> coordinates(table_size({resized.to}));
    for (int64_t index = 0; index < resized.to; ++index) {
      coordinates[index] = coordinate(mapping, resized, index);
    }
    x = (is_nearest ? resize_nearest : resize_smoothly)(call, x, resized, coordinates);
    if (mapping != "tf_crop_and_resize") continue;
    const Value table = number_table(call.graph(), DataType::float32, {resized.to}, coordinates);
    const Value fits = map(Function::equal, table, clamp(table, 0, resized.from - 1));
    is_inside = map(Function::min, is_inside, align_to_axis(fits, resized.axis, x.rank()));
  }
  if (mapping == "tf_crop_and_resize") {
    x = select(is_inside, x, scalar_like(x, call.real("extrapolation_value", 0)));
  }
  return {is_rounded ? saturate(map(Function::round, x), input.type()) : x};
}

constexpr Operator resize_table[] = {
    {"Resize", resize, 4,
     "antialias axes coordinate_transformation_mode=half_pixel|half_pixel_symmetric|"
     "pytorch_half_pixel|align_corners|asymmetric|tf_half_pixel_for_nn|tf_crop_and_resize "
     "cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy=stretch|not_larger|not_smaller mode=nearest|linear|cubic "
     "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil",
     "Interpolated integers are rounded to the nearest."},
    {"Upsample", resize, 2, "mode=nearest|linear scales"},
};

}  // namespace

Family resize_family() { return {"Resampling", resize_table}; }

}  // namespace runnel::onnx
