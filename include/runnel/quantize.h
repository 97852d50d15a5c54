#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/model.h"

namespace runnel {

/// How an activation's range follows from the values that calibration saw.
enum class Calibration { min_max, percentile, kl_divergence };

enum class Scales {
  /// Activations have a zero point. Weights never do.
  affine,
  symmetric,
  /// Symmetric, and every scale is a power of two.
  power_of_two,
};

/// From the names that the command line uses. These throw on any other.
Calibration calibration_named(std::string_view name);
Scales scales_named(std::string_view name);

/// Told how far a stage of the work has come. It may throw to stop the work.
using Progress = std::function<void(std::string_view stage, int64_t done, int64_t total)>;

struct QuantizeOptions {
  Calibration method = Calibration::min_max;
  /// For `Calibration::percentile`: each end of a range leaves out the rest of the values.
  double percentile = 99.99;
  Scales scales = Scales::affine;
  /// False gives each weight tensor one scale.
  bool per_channel = true;
  /// Node names, operator names, or the start of node names followed by `*`.
  std::vector<std::string> keep_float{};
  /// The layers that cost most stay in float until every output has this signal-to-noise ratio on
  /// the calibration data. With 0, every layer that can be quantised is.
  double min_snr_db = 20;
  /// Float inputs and outputs become int8, except for state.
  bool integer_io = false;
  Progress progress{};
};

struct FloatLayer {
  std::string name;
  std::string op;
  std::string reason;
};

/// An int8 input or output: real = scale * (integer - zero_point).
struct IntegerPort {
  std::string name;
  float scale = 1;
  int zero_point = 0;
};

struct Quantized {
  /// The bytes of an ONNX file in QDQ form.
  std::vector<std::byte> onnx;
  std::vector<std::string> integer_layers;
  std::vector<FloatLayer> float_layers;
  std::vector<IntegerPort> integer_ports;
  /// Of the worst float output, on the calibration data.
  std::optional<double> snr_db;
  /// The model had loops or unrolled cells, so the result has the fixed shapes of the samples.
  bool was_rebuilt = false;
};

/// `data` has an array for each input that is not state, with the samples along its first axis. If
/// the model has state, they are the steps of a stream, which restarts where an optional array
/// "reset" is not zero.
Quantized quantize(const Model& model, const Tensors& data, const QuantizeOptions& options = {});

}  // namespace runnel
