// The boundaries between real numbers and their integer form, as ONNX's QDQ models state them.
// compiler/integer/ turns what lies between two of them into integer kernels.
#pragma once

#include "graph/graph.h"

namespace runnel::ops {

/// real = scale * (integer - zero_point)
struct Quantisation {
  DataType type = DataType::int8;
  float scale = 1;
  int32_t zero_point = 0;

  bool operator==(const Quantisation&) const = default;
  /// int8, uint8 or int16, with a positive and finite scale.
  bool is_supported() const;
  int32_t least() const;
  int32_t most() const;
  /// Rounded and saturated.
  int32_t nearest(float real) const;
};

/// Rounds halves to even and saturates.
Value quantise(Value x, const Quantisation& quantisation);
/// Weights with a scale for each channel are dequantised with a scale of 1, then multiplied.
Value dequantise(Value x, const Quantisation& quantisation);

/// Both are elementwise.
struct Conversion : Op {
  explicit Conversion(const Quantisation& form) : quantisation(form) {}
  void lower(Lowering& lowering, Node& node) const final;
  /// The same in casts and float maps.
  virtual Value in_floats(Value x) const = 0;

  Quantisation quantisation;
};

struct Quantise final : Conversion {
  using Conversion::Conversion;
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  Value in_floats(Value x) const override;
};

struct Dequantise final : Conversion {
  using Conversion::Conversion;
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  Value in_floats(Value x) const override;
};

}  // namespace runnel::ops
