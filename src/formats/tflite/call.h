// What the translation of a TFLite operator sees of one node.
#pragma once

#include "formats/tflite/translation.h"

namespace runnel::tflite {

/// A quantised operator is written as DequantizeLinear, the float operator and QuantizeLinear. So a
/// tensor has two forms: "stored", in the file's own type, and "real". They are the same unless it
/// is quantised. Operators that only move elements work on the stored form.
///
/// An UnsupportedError from a translation says only what is lacking, such as "type string".
class Call {
 public:
  Call(Scope& owner, const FileOperator& op, Table stated)
      : scope(owner), graph(owner.builder()), options(stated), op_(op) {}

  size_t input_count() const { return op_.inputs.size(); }
  size_t output_count() const { return op_.outputs.size(); }
  bool has_input(size_t index) const;
  /// Among the subgraph's tensors.
  int64_t position(size_t index) const;
  const FileTensor& input(size_t index) const;
  const FileTensor& input_of_rank(size_t index, int rank) const;
  const FileTensor& output(size_t index = 0) const;
  /// A tensor that only states the scale of an inner value, or null.
  const FileTensor* intermediate(size_t index) const;

  /// With no check of the type, for a complex tensor or a resource.
  Name value(size_t index) { return scope.read(position(index)); }
  Name stored(size_t index);
  Name real(size_t index) { return dequantised(stored(index), input(index)); }
  /// The real form, with its axes in this order.
  Name real_transposed(size_t index, const Shape& order);
  /// The stored form of an input, had it the quantisation of the output.
  Name stored_like_output(size_t index);
  /// Zero, as the output stores it.
  Name stored_zero();

  /// The real form of `x`, which holds elements of `tensor`.
  Name dequantised(const Name& x, const FileTensor& tensor);
  Name dequantised(const Name& x, DataType type, const Quantisation& quantisation);
  /// The stored form of `x`, as the value of `tensor`.
  Name quantised(const Name& x, const FileTensor& tensor);
  Name quantised(const Name& x) { return quantised(x, output()); }
  /// Applies the fused activation in this field of the options.
  Name activated(const Name& x, int field);
  Name clipped(const Name& x, double low, double high);

  /// The elements of an integer input, if the file holds them.
  std::optional<Shape> known_integers(size_t index) const;
  /// The same, refusing an input that is computed.
  Shape constant_integers(size_t index) const;
  int64_t constant_integer(size_t index) const;
  /// An integer input of any shape as an int64 vector.
  Name integer_list(size_t index);

  Scope& scope;
  GraphBuilder& graph;
  const Table options;

 private:
  Names parameters(DataType type, const Quantisation& quantisation);

  const FileOperator& op_;
};

/// Null unless it is quantised. Throws if its scales or zero points are impossible.
const Quantisation* quantisation_of(const FileTensor& tensor);

enum class Activation : uint8_t { none, relu, relu_within_1, relu6, tanh, sign_bit };

}  // namespace runnel::tflite
