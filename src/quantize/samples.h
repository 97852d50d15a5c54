#pragma once

#include <map>
#include <string>

#include "runnel/model.h"

namespace runnel::quantiser {

constexpr const char* labels_array = "labels";

/// A data set, checked against a model's inputs and cut into samples.
class Samples {
 public:
  /// `inputs` are without the constants.
  Samples(const Tensors& data, const std::vector<TensorInfo>& inputs, Options options);

  int64_t count() const { return count_; }
  TensorView sample(const std::string& input, int64_t index) const;
  /// Whether a stream starts afresh at this sample.
  bool restarts(int64_t index) const;
  /// The model's options, with the shape of every input fixed.
  const Options& options() const { return options_; }
  /// With a stream axis the samples are the chunks of one stream. This makes them whole sequences.
  void run_offline();

 private:
  void add(TensorInfo input, const Tensor& array);
  void choose_chunk(const std::vector<TensorInfo>& inputs);
  void count_samples(const std::string& name, const Tensor& array);

  Options options_;
  Tensors arrays_;
  /// Of one sample.
  std::map<std::string, Shape> shapes_;
  Tensor resets_;
  int64_t count_ = 0;
  std::string counted_from_;
};

/// The array as another type. Throws if it holds NaN or infinity, or if an integer would change.
Tensor converted_array(const std::string& name, const Tensor& array, DataType type);

}  // namespace runnel::quantiser
