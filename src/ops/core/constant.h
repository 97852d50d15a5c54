#pragma once

#include <optional>
#include <vector>

#include "graph/graph.h"

namespace runnel::ops {

/// A rank-0 constant in the graph and type of `like`.
Value scalar_like(Value like, double number);
/// A constant that repeats one number, and takes no room.
Value filled(Graph& graph, DataType type, const Shape& shape, double number);
Value integer_table(Graph& graph, Shape shape, const std::vector<int64_t>& integers);

/// The elements of a constant, computed by the ordinary kernels on first use.
Tensor evaluate(Value constant);
std::vector<int64_t> evaluate_integers(Value constant);
std::vector<double> evaluate_numbers(Value constant);
/// The number, when `value` is a constant whose elements are all that number.
std::optional<double> uniform_number(Value value);

/// Adds a node, or its result when that is constant and small. Large constants stay as nodes until
/// a plan needs them, so weights that another plan has already packed are never computed again.
Values emit_all(std::shared_ptr<const Op> op, Values inputs, std::vector<TensorType> results);

template <class T>
Value emit(T op, Values inputs, DataType type, Shape shape) {
  return emit_all(std::make_shared<T>(std::move(op)), std::move(inputs),
                  {{type, std::move(shape)}})[0];
}

/// The same constant in another graph.
Value copy_constant(Value constant, Graph& graph);

}  // namespace runnel::ops
