#include "quantize/measures.h"

#include <algorithm>
#include <cmath>

namespace runnel::quantiser {
namespace {

/// The matrix grows with the square of this.
constexpr int64_t max_confused_classes = 1024;

/// How many classes come before `label`.
int64_t rank_of(std::span<const float> scores, int64_t label) {
  if (scores.size() == 1) return best_class(scores) == label ? 0 : 1;
  int64_t rank = 0;
  for (int64_t other = 0; other < std::ssize(scores); ++other) {
    const bool is_behind =
        other < label ? scores[other] < scores[label] : scores[other] <= scores[label];
    if (!is_behind) ++rank;
  }
  return rank;
}

}  // namespace

void Difference::add(std::span<const float> actual, std::span<const float> expected) {
  for (size_t index = 0; index < expected.size(); ++index) {
    const double right = expected[index], given = actual[index];
    if (std::isfinite(right)) signal_ += right * right;
    if (given == right || (std::isnan(given) && std::isnan(right))) continue;
    const double error = std::isnan(given - right) ? INFINITY : std::abs(given - right);
    noise_ += error * error;
    max_error_ = std::max(max_error_, error);
  }
}

double Difference::snr_db() const {
  return noise_ == 0 ? INFINITY : 10 * std::log10(signal_ / noise_);
}

int64_t best_class(std::span<const float> scores) {
  if (scores.size() == 1) return scores[0] > 0.5f ? 1 : 0;
  return std::ranges::max_element(scores) - scores.begin();
}

AccuracyCount::AccuracyCount(int64_t score_count, int top_k)
    : classes_(std::max<int64_t>(score_count, 2)) {
  counts_.top_k.resize(std::min<int64_t>(top_k, classes_));
  if (classes_ <= max_confused_classes)
    counts_.confusion.assign(classes_, std::vector<int64_t>(classes_));
}

void AccuracyCount::add(std::span<const float> scores, int64_t label) {
  ++total_;
  for (size_t k = rank_of(scores, label); k < counts_.top_k.size(); ++k) ++counts_.top_k[k];
  if (!counts_.confusion.empty()) ++counts_.confusion[label][best_class(scores)];
}

Accuracy AccuracyCount::result() const {
  Accuracy accuracy = counts_;
  for (double& share : accuracy.top_k) share /= static_cast<double>(total_);
  return accuracy;
}

}  // namespace runnel::quantiser
