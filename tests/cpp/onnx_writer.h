#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "runnel/tensor.h"

namespace runnel::testing {

using Bytes = std::vector<std::byte>;

/// Just enough of ONNX for the C and C++ tests to need no model file.
class OnnxWriter {
 public:
  using Names = std::vector<std::string>;

  /// A negative dimension is left open.
  void input(const std::string& name, const Shape& shape, DataType type = DataType::float32);
  void output(const std::string& name, const Shape& shape);
  void weights(const std::string& name, const Tensor& tensor);
  void node(const std::string& op, const Names& inputs, const Names& outputs,
            const std::map<std::string, int64_t>& attributes = {});

  Bytes model(const std::map<std::string, std::string>& metadata = {}) const;

 private:
  std::string graph_;
};

}  // namespace runnel::testing
