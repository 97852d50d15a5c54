// What a TFLite file states, with every index checked.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/tflite/flatbuffer.h"
#include "graph/digest.h"
#include "runnel/tensor.h"

namespace runnel::tflite {

/// real = scale * (stored - zero point), with one of each, or one for each position along `axis`.
struct Quantisation {
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  int64_t axis = 0;

  bool operator==(const Quantisation&) const = default;
};

struct FileTensor {
  /// Throws if Runnel lacks the type, or the way in which the tensor is stored.
  DataType type() const;
  bool is_resource() const;
  bool is_complex() const;
  bool is_constant() const { return !data.empty() || sparsity || (!is_variable && is_empty()); }
  bool is_empty() const;
  int rank() const { return static_cast<int>(shape.size()); }
  /// The shape, if it is one that a tensor can have.
  const Shape& checked_shape() const;
  /// Of a constant.
  Tensor elements() const;
  /// The same, but sparse if they are stored so.
  Weights weights() const;

  std::string name;
  int type_code = 0;
  /// A computed tensor's is as it was at conversion: only the rank and channels can be relied on.
  Shape shape;
  std::span<const std::byte> data;
  std::optional<Quantisation> quantisation;
  bool is_variable = false;
  /// A way of storing it that Runnel lacks, or null.
  const char* unsupported_storage = nullptr;
  Table sparsity;
};

constexpr int64_t omitted = -1;

struct FileOperator {
  /// A builtin's, such as "CONV_2D", or "CUSTOM" and the custom operator's own.
  std::string name;
  /// Positions among the subgraph's tensors. An input may be `omitted`.
  std::vector<int64_t> inputs, outputs, intermediates;
  /// Which member of the schema's union `options` is.
  int options_kind = 0;
  Table options;
};

struct Subgraph {
  std::vector<FileTensor> tensors;
  std::vector<int64_t> inputs, outputs;
  std::vector<FileOperator> operators;
};

struct File {
  std::string description;
  /// The first is the model; the rest are bodies, branches and initialisers.
  std::vector<Subgraph> subgraphs;
};

/// The result points into the buffer.
File parse_file(FlatBuffer& buffer);

}  // namespace runnel::tflite
