#include "quantize/weights.h"

#include <algorithm>

#include "graph/shape.h"

namespace runnel::quantiser {
namespace {

/// A channel's bias is kept in steps of its scale, and would overflow 32 bits if a dead channel
/// had as fine a scale as its weights allow.
constexpr float least_share_of_range = 0x1p-10f;

/// Channel c has the elements whose index i has i / stride % forms.size() == c.
IntegerWeights rounded(const Tensor& weights, const std::vector<ops::Quantisation>& forms,
                       size_t stride, std::optional<int> axis) {
  const Shape channels = axis ? Shape{std::ssize(forms)} : Shape{};
  IntegerWeights result{Tensor(DataType::int8, weights.shape()),
                        Tensor(DataType::float32, channels), Tensor(DataType::int8, channels),
                        axis};
  std::ranges::transform(forms, result.scales.values<float>().begin(), &ops::Quantisation::scale);
  std::ranges::transform(forms, result.zero_points.values<int8_t>().begin(),
                         &ops::Quantisation::zero_point);
  const auto reals = weights.values<float>();
  const auto integers = result.integers.values<int8_t>();
  for (size_t index = 0; index < reals.size(); ++index) {
    integers[index] =
        static_cast<int8_t>(forms[index / stride % forms.size()].nearest(reals[index]));
  }
  return result;
}

}  // namespace

IntegerWeights quantise_weights(const Tensor& weights, std::optional<int> axis, Scales scales) {
  const auto reals = weights.values<float>();
  const size_t stride = axis ? dense_strides(weights.shape())[*axis] : reals.size();
  Range whole;
  whole.include(reals);
  std::vector<Range> ranges(axis ? weights.shape()[*axis] : 1,
                            {0, whole.magnitude() * least_share_of_range});
  for (size_t run = 0; run < reals.size() / stride; ++run)
    ranges[run % ranges.size()].include(reals.subspan(run * stride, stride));
  std::vector<ops::Quantisation> forms(ranges.size());
  std::ranges::transform(ranges, forms.begin(), [&](const Range& range) {
    return form_for(range, scales == Scales::affine ? Scales::symmetric : scales);
  });
  return rounded(weights, forms, stride, axis);
}

IntegerWeights quantise_weights(const Tensor& weights, const ops::Quantisation& form) {
  return rounded(weights, {form}, 1, {});
}

}  // namespace runnel::quantiser
