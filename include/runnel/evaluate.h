#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runnel/model.h"
#include "runnel/quantize.h"

namespace runnel {

struct EvaluateOptions {
  /// The model whose tensors count as right, usually the float original.
  std::optional<Model> against{};
  /// The output whose last axis holds the classes' scores. The default is the first that is not
  /// state. A single score is the probability of class 1.
  std::string output{};
  int top_k = 5;
  Progress progress{};
};

struct Accuracy {
  /// Element k - 1 is the share of labels that are among the k best scores.
  std::vector<double> top_k;
  /// Counts by label, then by prediction. Empty past 1,024 classes.
  std::vector<std::vector<int64_t>> confusion;
};

/// How far one tensor is from the other model's, with all the error that has built up before it.
struct TensorError {
  std::string tensor;
  /// The node that makes it. Both are empty for an input.
  std::string layer;
  std::string op;
  /// Infinite if the two are equal.
  double snr_db = 0;
  double max_error = 0;
  /// The share of the other model's values that lie outside this tensor's integer range.
  double saturated = 0;
};

/// An integer LSTM's cell state, as it stands after each sample.
struct CellSaturation {
  std::string layer;
  /// The largest magnitude that it can hold.
  double limit = 0;
  int64_t saturated = 0;
  int64_t values = 0;
};

struct Evaluation {
  int64_t samples = 0;
  /// These need an array "labels".
  std::optional<Accuracy> accuracy;
  std::optional<Accuracy> against_accuracy;
  std::vector<CellSaturation> cells;

  /// The rest need `against`. This is the share of decisions on which the two models agree.
  std::optional<double> agreement;
  std::vector<TensorError> outputs;
  /// Worst first.
  std::vector<TensorError> layers;
  /// For a stream: the output's signal-to-noise ratio over each tenth of the samples, in order.
  std::vector<double> drift_db;
};

/// `data` is laid out as for `quantize`. Float data for an int8 input is quantised on the way in.
Evaluation evaluate(const Model& model, const Tensors& data, const EvaluateOptions& options = {});

}  // namespace runnel
