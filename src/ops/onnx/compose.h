// The primitives, and the small compositions of them that several operator families share.
#pragma once

#include <string_view>
#include <vector>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/product.h"
#include "ops/core/reduce.h"
#include "ops/core/view.h"
#include "ops/onnx/operators.h"

namespace runnel::onnx {

// Definitions are written in the primitives, whose operators argument lookup would not find.
using namespace ops;

/// The elements of a table with this shape. Throws past `limits::table_size`.
int64_t table_size(const Shape& shape);
Value number_table(Graph& graph, DataType type, Shape shape, const std::vector<double>& numbers);
/// 0, 1, ... as int64, along one axis of a tensor whose other axes have length 1.
Value positions(Graph& graph, int64_t count, int axis = 0, int rank = 1);

/// The number of elements in axes [first, end).
int64_t size_between(Value x, int first, int end);
/// Axes [first, end) as one.
Value merge_axes(Value x, int first, int end);
/// One axis as two.
Value split_axis(Value x, int axis, int64_t outer, int64_t inner);
/// Adds axes of length 1 on both sides, so that x's first axis is `axis` of `rank`.
Value align_to_axis(Value x, int axis, int rank);
/// Each element of an axis `count` times in a row.
Value repeat_elements(Value x, int axis, int64_t count);
/// A whole axis `count` times.
Value repeat_axis(Value x, int axis, int64_t count);
/// Consecutive pieces with these lengths, which must add up to the axis.
Values split_into(Value x, int axis, const std::vector<int64_t>& lengths);

/// Input `index` as a vector of `count` elements, which stand for `what`.
Value vector_input(const Call& call, size_t index, int64_t count, std::string_view what);
/// Input `index` as int64, which it is an error to widen from anything but an integer.
Value index_input(const Call& call, size_t index);
/// Sequence lengths as int64. One outside [0, steps] fails the step, or throws if it is constant.
Value checked_lengths(Value lengths, int64_t steps);
/// ln(1 + x), with full precision near 0.
Value log_one_plus(Value x);
/// Clamps floats that hold whole numbers to an integer type's range, and casts them to it.
Value saturate(Value whole, DataType type);

}  // namespace runnel::onnx
