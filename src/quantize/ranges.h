// From the values that a tensor takes to the scale that it gets.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ops/core/quantise.h"
#include "runnel/quantize.h"

namespace runnel::quantiser {

/// Always holds zero, which padding needs exactly.
struct Range {
  float low = 0;
  float high = 0;
  /// False once it has met NaN or infinity, which its ends leave out.
  bool is_finite = true;

  void include(std::span<const float> values);
  void include(const Range& other);
  double width() const { return static_cast<double>(high) - low; }
  float magnitude() const { return std::max(-low, high); }
};

class Histogram {
 public:
  /// Every value that is added must lie in `range`, which must have some width.
  explicit Histogram(const Range& range);

  void add(std::span<const float> values);
  /// Each end leaves out at most 100 - `percentile` percent of the values.
  Range within_percentile(double percentile) const;
  /// The clipping whose 8-bit form has the least Kullback-Leibler divergence from the values.
  Range least_divergent() const;

 private:
  int bin_of(double value) const;
  Range between(int first, int end) const;
  double divergence(int first, int end) const;

  Range range_;
  /// Without the zeros, which are exact at any scale and would swamp the rest after a ReLU.
  std::vector<int64_t> counts_;
  int64_t total_ = 0;
};

/// The int8 form that covers the range.
ops::Quantisation form_for(const Range& range, Scales scales);

}  // namespace runnel::quantiser
