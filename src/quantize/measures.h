// Running totals by which one model's results are judged.
#pragma once

#include <span>

#include "runnel/evaluate.h"

namespace runnel::quantiser {

class Difference {
 public:
  void add(std::span<const float> actual, std::span<const float> expected);
  /// Infinite with no error, and minus infinity if only one side was NaN or infinite.
  double snr_db() const;
  double max_error() const { return max_error_; }

 private:
  double signal_ = 0, noise_ = 0, max_error_ = 0;
};

/// A single score is the probability of class 1 of two. The lower class wins a tie.
int64_t best_class(std::span<const float> scores);

class AccuracyCount {
 public:
  AccuracyCount(int64_t score_count, int top_k);

  int64_t classes() const { return classes_; }
  void add(std::span<const float> scores, int64_t label);
  Accuracy result() const;

 private:
  int64_t classes_;
  int64_t total_ = 0;
  /// With counts in place of shares.
  Accuracy counts_;
};

}  // namespace runnel::quantiser
