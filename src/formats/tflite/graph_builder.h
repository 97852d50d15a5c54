// Appends ONNX nodes to a source graph, and gives what they produce names that nothing else has.
#pragma once

#include <unordered_map>

#include "formats/tflite/flatbuffer.h"
#include "graph/source.h"

namespace runnel::tflite {

using Name = std::string;
using Names = std::vector<Name>;

/// What the graphs of one model share: one space of names, and the limits on their size.
class Ledger {
 public:
  explicit Ledger(FlatBuffer& buffer) : buffer_(buffer) {}

  /// `wanted`, with a number after it if it is taken.
  Name claim(const std::string& wanted);
  void spend(size_t bytes) { buffer_.spend(bytes); }
  void count_node();

 private:
  FlatBuffer& buffer_;
  /// The last number tried after each name.
  std::unordered_map<Name, int> taken_;
  int64_t node_count_ = 0;
};

class GraphBuilder {
 public:
  explicit GraphBuilder(Ledger& ledger) : ledger_(ledger) {}

  Names add_with_outputs(size_t count, std::string_view op, Names inputs,
                         Attributes attributes = {});
  Name add(std::string_view op, Names inputs, Attributes attributes = {}) {
    return add_with_outputs(1, op, std::move(inputs), std::move(attributes))[0];
  }
  /// Equal tensors get the same name.
  Name constant(Tensor values);
  Name integers(const Shape& values) { return constant(Tensor::of({std::ssize(values)}, values)); }
  Name number(double value, DataType type = DataType::float32) {
    return constant(Tensor::scalar(value).cast(type));
  }

  Name cast(const Name& x, DataType type);
  Name reshape(const Name& x, const Shape& shape) { return add("Reshape", {x, integers(shape)}); }
  Name transpose(const Name& x, const Shape& order) {
    return add("Transpose", {x}, {{"perm", order}});
  }
  Name squeeze(const Name& x, int64_t axis) { return add("Squeeze", {x, integers({axis})}); }
  Name unsqueeze(const Name& x, int64_t axis) { return add("Unsqueeze", {x, integers({axis})}); }
  Name concat(Names parts, int64_t axis) {
    return add("Concat", std::move(parts), {{"axis", axis}});
  }
  Name slice(const Name& x, int64_t axis, int64_t start, int64_t end, int64_t step = 1);
  /// Drops the axis.
  Name take(const Name& x, int64_t axis, int64_t position);
  /// Reshapes axes [first, end) to `sizes`, and keeps the others whatever their lengths.
  Name replace_axes(const Name& x, int64_t first, int64_t end, const Shape& sizes);

  /// Gives each of `values` the name beside it. Those that nodes from `first_node` on produced are
  /// renamed there, and the others are copied.
  void name_results(size_t first_node, const Names& values, const Names& names);

  SourceGraph graph;
  /// What the names of new values start with.
  std::string prefix;

 private:
  Ledger& ledger_;
  std::map<Digest, Name> constants_;
};

/// Bounds for `slice` that lie beyond either end of any axis.
constexpr int64_t past_end = INT32_MAX, before_start = INT32_MIN;

}  // namespace runnel::tflite
