#include "quantize/weights.h"

#include <algorithm>

#include "graph/shape.h"

namespace runnel::quantiser {
namespace {

/// A channel's bias is kept in steps of its scale, and would overflow 32 bits if a dead channel
/// had as fine a scale as its weights allow.
constexpr float least_share_of_range = 0x1p-10f;

/// Channel c has the elements whose index i has i / stride % forms.size() == c.
IntegerWeights rounded(const Weights& weights, const std::vector<ops::Quantisation>& forms,
                       size_t stride, std::optional<int> axis) {
  const Shape channels = axis ? Shape{std::ssize(forms)} : Shape{};
  IntegerWeights result{
      {}, Tensor(DataType::float32, channels), Tensor(DataType::int8, channels), axis};
  std::ranges::transform(forms, result.scales.values<float>().begin(), &ops::Quantisation::scale);
  std::ranges::transform(forms, result.zero_points.values<int8_t>().begin(),
                         &ops::Quantisation::zero_point);
  const auto reals = weights.stored().values<float>();
  Tensor stored(DataType::int8, weights.stored().shape());
  const auto integers = stored.values<int8_t>();
  for (size_t index = 0; index < reals.size(); ++index) {
    const ops::Quantisation& form = forms[weights.position_of(index) / stride % forms.size()];
    integers[index] = static_cast<int8_t>(form.nearest(reals[index]));
  }
  result.integers = weights.with_stored(std::move(stored));
  return result;
}

Tensor offset_by_128(const Tensor& integers) {
  Tensor result(DataType::uint8, integers.shape());
  std::ranges::transform(integers.values<int8_t>(), result.values<uint8_t>().begin(),
                         [](int8_t each) { return static_cast<uint8_t>(each + 128); });
  return result;
}

}  // namespace

IntegerWeights quantise_weights(const Weights& weights, std::optional<int> axis, Scales scales) {
  const auto reals = weights.stored().values<float>();
  const size_t stride =
      axis ? dense_strides(weights.shape())[*axis] : element_count(weights.shape());
  Range whole;
  whole.include(reals);
  std::vector<Range> ranges(axis ? weights.shape()[*axis] : 1,
                            {0, whole.magnitude() * least_share_of_range});
  const size_t run = weights.sparse ? 1 : stride;
  for (size_t index = 0; index < reals.size(); index += run)
    ranges[weights.position_of(index) / stride % ranges.size()].include(reals.subspan(index, run));
  std::vector<ops::Quantisation> forms(ranges.size());
  std::ranges::transform(ranges, forms.begin(), [&](const Range& range) {
    return form_for(range, scales == Scales::affine ? Scales::symmetric : scales);
  });
  return rounded(weights, forms, stride, axis);
}

IntegerWeights quantise_weights(const Weights& weights, const ops::Quantisation& form) {
  // The elements that are not listed can stand only for a zero point of 0.
  if (weights.sparse && form.zero_point != 0)
    return rounded(Weights(to_dense(*weights.sparse)), {form}, 1, {});
  return rounded(weights, {form}, 1, {});
}

IntegerWeights as_unsigned(IntegerWeights weights) {
  if (weights.integers.sparse) return weights;
  weights.integers = Weights(offset_by_128(weights.integers.tensor));
  weights.zero_points = offset_by_128(weights.zero_points);
  return weights;
}

}  // namespace runnel::quantiser
