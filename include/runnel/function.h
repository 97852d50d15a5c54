// The user's own code inside a model: custom operators, Lambda layers and a callback.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "runnel/tensor.h"

namespace runnel {

/// Dense row-major room for a result.
struct OutputView {
  DataType type = DataType::float32;
  std::span<const int64_t> shape;
  void* data = nullptr;
};

/// An attribute of a custom operator's node. A number has rank 0 and a list rank 1.
struct FunctionAttribute {
  std::string name;
  Tensor value;
  /// The value is a string's bytes, as uint8.
  bool is_text = false;
};

/// Valid during one call. No output overlaps an input, and each must be written in full.
struct FunctionCall {
  std::span<const TensorView> inputs;
  std::span<const OutputView> outputs;
  std::span<const FunctionAttribute> attributes;

  /// These throw on a wrong position, element type or name.
  template <class T = float>
  std::span<const T> input(size_t index = 0) const {
    const size_t count = input_size(index, data_type_of<T>());
    return {static_cast<const T*>(inputs[index].data), count};
  }
  template <class T = float>
  std::span<T> output(size_t index = 0) const {
    const size_t count = output_size(index, data_type_of<T>());
    return {static_cast<T*>(outputs[index].data), count};
  }
  const Tensor& attribute(std::string_view name) const;

  size_t input_size(size_t index, DataType type) const;
  size_t output_size(size_t index, DataType type) const;
};

struct UserFunction {
  using Run = std::function<void(const FunctionCall&)>;

  /// Its outputs must depend on its inputs alone, and several threads may call it at once. What it
  /// throws fails the step. A model that is only compiled to a bundle can leave it empty.
  Run run{};
  /// Sets the type and shape of each output whenever a plan is made. Each starts as the first
  /// input's. A Lambda layer states its own.
  std::function<void(std::span<const TensorInfo> inputs,
                     std::span<const FunctionAttribute> attributes, std::span<TensorInfo> outputs)>
      outputs{};
  /// A promise that lets it stream: each frame of an output depends only on the same frame of the
  /// inputs, and time stays on the same axis.
  bool per_frame = false;
};

/// Sees a layer's output, which is valid during the call. Returning false stops the run.
using AfterLayer = std::function<bool(const std::string& name, TensorView output)>;

}  // namespace runnel
