#include "quantize/ranges.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace runnel::quantiser {
namespace {

constexpr int int8_steps = UINT8_MAX;
/// A range can be clipped to 1/32 of its width and still have a bin for each step.
constexpr int bin_count = 8192;
/// How many clippings the search for the least divergence tries.
constexpr int candidate_count = 128;
/// The product of two scales is then still a normal float.
constexpr double least_scale = 0x1p-60;

}  // namespace

void Range::include(std::span<const float> values) {
  for (const float value : values) {
    if (std::isfinite(value)) {
      low = std::min(low, value);
      high = std::max(high, value);
    } else {
      is_finite = false;
    }
  }
}

void Range::include(const Range& other) {
  *this = {std::min(low, other.low), std::max(high, other.high), is_finite && other.is_finite};
}

Histogram::Histogram(const Range& range) : range_(range), counts_(bin_count) {}

int Histogram::bin_of(double value) const {
  return static_cast<int>(
      std::clamp((value - range_.low) / range_.width() * bin_count, 0.0, bin_count - 1.0));
}

void Histogram::add(std::span<const float> values) {
  total_ += std::ssize(values);
  for (const float value : values) {
    if (value != 0) ++counts_[bin_of(value)];
  }
}

Range Histogram::between(int first, int end) const {
  const auto edge = [&](int bin) {
    return static_cast<float>(range_.low + range_.width() * bin / bin_count);
  };
  return {std::min(edge(first), 0.0f), std::max(edge(end), 0.0f)};
}

Range Histogram::within_percentile(double percentile) const {
  const auto allowed = static_cast<int64_t>(static_cast<double>(total_) * (1 - percentile / 100));
  int first = 0, last = bin_count - 1;
  for (int64_t left_out = counts_[first]; left_out <= allowed && first < last;)
    left_out += counts_[++first];
  for (int64_t left_out = counts_[last]; left_out <= allowed && first < last;)
    left_out += counts_[--last];
  return between(first, last + 1);
}

/// The reference has the clipped values piled on its end bins. The candidate lacks them, and
/// spreads each step's count evenly over those of its bins that the reference fills.
double Histogram::divergence(int first, int end) const {
  const auto sum = [&](int from, int to) {
    return std::accumulate(counts_.begin() + from, counts_.begin() + to, 0.0);
  };
  std::vector<double> reference(counts_.begin(), counts_.end());
  reference[first] += sum(0, first);
  reference[end - 1] += sum(end, bin_count);
  const double all = sum(0, bin_count), kept = sum(first, end);
  if (kept == 0) return INFINITY;
  // An end step with only clipped values would otherwise make the divergence infinite.
  constexpr double least_count = 0.5;
  double total = 0;
  for (int step = 0; step < int8_steps; ++step) {
    const int from = first + (end - first) * step / int8_steps;
    const int to = first + (end - first) * (step + 1) / int8_steps;
    const std::span<const double> bins(reference.begin() + from, reference.begin() + to);
    const auto filled = static_cast<double>(std::ssize(bins) - std::ranges::count(bins, 0.0));
    const double share = std::max(sum(from, to), least_count) / kept / filled;
    for (const double count : bins) {
      if (count > 0) total += count / all * std::log(count / all / share);
    }
  }
  return total;
}

Range Histogram::least_divergent() const {
  Range best = range_;
  double least = INFINITY;
  for (int candidate = candidate_count; candidate > 0; --candidate) {
    const double limit = static_cast<double>(range_.magnitude()) * candidate / candidate_count;
    const int first = bin_of(-limit), end = bin_of(limit) + 1;
    if (end - first < int8_steps) break;
    if (const double found = divergence(first, end); found < least) {
      least = found;
      best = between(first, end);
    }
  }
  return best;
}

ops::Quantisation form_for(const Range& range, Scales scales) {
  // A tensor that was only ever zero says nothing of its range.
  const Range covered = range.width() > 0 ? range : Range{-1, 1};
  const double step = scales == Scales::affine
                          ? covered.width() / int8_steps
                          : static_cast<double>(covered.magnitude()) / INT8_MAX;
  double scale = std::max(step, least_scale);
  if (scales == Scales::power_of_two) scale = std::exp2(std::ceil(std::log2(scale)));
  ops::Quantisation form{.scale = static_cast<float>(scale)};
  if (scales == Scales::affine)
    form.zero_point = INT8_MIN + static_cast<int>(std::lround(-covered.low / scale));
  return form;
}

}  // namespace runnel::quantiser
