// What the definition of an ONNX operator sees of one node.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "graph/source.h"

namespace runnel::onnx {

/// A list of tensors whose length is known at compile time.
class Sequence {
 public:
  explicit Sequence(Values items)
      : store_(std::make_shared<Values>(std::move(items))), length_(store_->size()) {}
  bool operator==(const Sequence&) const = default;

  std::span<const Value> items() const { return {store_->data(), length_}; }
  /// Shares the earlier items, so a loop that appends at each step takes linear time.
  Sequence appended(Value item) const;

 private:
  std::shared_ptr<Values> store_;
  size_t length_;
};

/// What a name in an ONNX graph stands for: a tensor, a sequence, or nothing if it was omitted.
///
/// Float16 is held as float32 and marked, so no definition meets it and nothing is rounded between
/// one operator and the next.
struct Operand {
  Operand() = default;
  Operand(Value value);
  Operand(Sequence items) : sequence(std::move(items)) {}
  bool operator==(const Operand&) const = default;

  /// The tensor in the type that the model gives it.
  Value as_declared() const;

  Value tensor;
  std::optional<Sequence> sequence;
  bool is_float16 = false;
};

using Operands = std::vector<Operand>;

/// Thrown when a definition needs the elements of a value that is not a constant.
struct ConstantNeeded {
  Value value;
  std::string name;
};

class Call {
 public:
  Call(const NeededNode& needed, const Operands& inputs, Graph& graph)
      : needed_(needed), inputs_(inputs), graph_(graph) {}

  const SourceNode& node() const { return *needed_.node; }
  Graph& graph() const { return graph_; }
  int opset() const { return node().opset; }
  size_t output_count() const { return node().outputs.size(); }
  bool wants(size_t output) const { return output < output_count() && needed_.wanted[output]; }

  size_t input_count() const { return inputs_.size(); }
  bool has_input(size_t index) const;
  const std::string& input_name(size_t index) const { return node().inputs[index]; }
  const Operand& operand(size_t index) const;
  Value input(size_t index) const;
  /// Null if it is omitted.
  Value optional_input(size_t index) const { return has_input(index) ? input(index) : Value(); }
  Value input_of_rank(size_t index, int lowest, int highest = max_rank) const;
  Value floating_input(size_t index) const;
  /// An input with one element, as rank 0.
  Value scalar_input(size_t index) const;
  Values inputs() const;
  const Sequence& sequence(size_t index) const;
  /// Float16 where `input` would give float32 in its place.
  DataType declared_type(size_t index) const;

  /// These need the input's elements at compile time.
  Value constant(size_t index) const;
  std::vector<int64_t> constant_integers(size_t index) const;
  std::vector<double> constant_numbers(size_t index) const;
  int64_t constant_integer(size_t index) const;
  double constant_number(size_t index) const;

  bool has(std::string_view name) const { return node().attributes.contains(name); }
  /// Throws if it is missing or of another type.
  template <class T>
  const T& attribute(std::string_view name) const {
    const T* value = std::get_if<T>(&any_attribute(name));
    if (!value) refuse_type_of(name);
    return *value;
  }
  template <class T>
  T attribute(std::string_view name, T fallback) const {
    return has(name) ? attribute<T>(name) : fallback;
  }
  int64_t integer(std::string_view name, int64_t fallback) const {
    return attribute(name, fallback);
  }
  bool flag(std::string_view name, bool fallback = false) const {
    return integer(name, fallback) != 0;
  }
  float real(std::string_view name, float fallback) const { return attribute(name, fallback); }
  std::string text(std::string_view name, std::string fallback) const {
    return attribute(name, std::move(fallback));
  }
  /// Empty if it is missing.
  std::vector<int64_t> integers(std::string_view name) const {
    return attribute(name, std::vector<int64_t>{});
  }
  /// Without a fallback the attribute is required.
  DataType type(std::string_view name, std::optional<DataType> fallback = {}) const;
  const SourceGraph& body(std::string_view name) const {
    return *attribute<std::shared_ptr<const SourceGraph>>(name);
  }
  /// The attribute "axis", made non-negative.
  int axis(int rank, int64_t fallback) const;
  /// A list that older opsets give as an attribute and newer ones as an input.
  std::optional<std::vector<int64_t>> integers_or_input(std::string_view name, size_t index) const;

 private:
  const Attribute& any_attribute(std::string_view name) const;
  [[noreturn]] static void refuse_type_of(std::string_view name);

  const NeededNode& needed_;
  const Operands& inputs_;
  Graph& graph_;
};

/// A negative axis counts from the end.
int resolve_axis(int64_t axis, int rank);
/// Also refuses an axis that is repeated.
Axes resolve_axes(const std::vector<int64_t>& axes, int rank);

}  // namespace runnel::onnx
