#include "ops/onnx/compose.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "graph/limits.h"

namespace runnel::onnx {

int64_t table_size(const Shape& shape) {
  const int64_t size = element_count(shape);
  if (size > limits::table_size) {
    fail("it needs a table of {} elements, and the limit is {}", size, limits::table_size);
  }
  return size;
}

Value number_table(Graph& graph, DataType type, Shape shape, const std::vector<double>& numbers) {
  return graph.add_constant(Tensor::of(std::move(shape), numbers).cast(type));
}

Value positions(Graph& graph, int64_t count, int axis, int rank) {
  std::vector<int64_t> counting(table_size({count}));
  std::ranges::iota(counting, 0);
  Shape shape(rank, 1);
  shape[axis] = count;
  return integer_table(graph, std::move(shape), counting);
}

int64_t size_between(Value x, int first, int end) {
  return element_count(std::span(x.shape()).subspan(first, end - first));
}

Value merge_axes(Value x, int first, int end) {
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + first, shape.begin() + end),
               size_between(x, first, end));
  return reshape(x, std::move(shape));
}

Value split_axis(Value x, int axis, int64_t outer, int64_t inner) {
  Shape shape = x.shape();
  shape[axis] = inner;
  shape.insert(shape.begin() + axis, outer);
  return reshape(x, std::move(shape));
}

Value align_to_axis(Value x, int axis, int rank) {
  if (axis + x.rank() > rank) {
    fail("shape {} does not fit from axis {} of a tensor of rank {}", to_string(x.shape()), axis,
         rank);
  }
  Shape shape(rank, 1);
  std::ranges::copy(x.shape(), shape.begin() + axis);
  return reshape(x, std::move(shape));
}

namespace {

/// Repeats x along a new axis at `place`, which is `axis` or the next, and merges the two.
Value repeat(Value x, int axis, int place, int64_t count) {
  if (count == 1) return x;
  const Value once = unsqueeze(x, place);
  Shape shape = once.shape();
  shape[place] = count;
  return merge_axes(broadcast(once, std::move(shape)), axis, axis + 2);
}

}  // namespace

Value repeat_elements(Value x, int axis, int64_t count) { return repeat(x, axis, axis + 1, count); }

Value repeat_axis(Value x, int axis, int64_t count) { return repeat(x, axis, axis, count); }

Values split_into(Value x, int axis, const std::vector<int64_t>& lengths) {
  const auto mismatch = [&] {
    fail("lengths {} do not add up to axis {} of shape {}", to_string(lengths), axis,
         to_string(x.shape()));
  };
  Values pieces;
  int64_t start = 0;
  for (int64_t length : lengths) {
    if (length < 0 || length > x.dim(axis) - start) mismatch();
    pieces.push_back(slice(x, axis, start, length));
    start += length;
  }
  if (start != x.dim(axis)) mismatch();
  return pieces;
}

Value vector_input(const Call& call, size_t index, int64_t count, std::string_view what) {
  const Value value = call.input(index);
  if (value.size() != count) {
    fail("input \"{}\" has shape {}, but there are {} {}", call.input_name(index),
         to_string(value.shape()), count, what);
  }
  return reshape(value, {count});
}

Value index_input(const Call& call, size_t index) {
  const Value value = call.input(index);
  if (is_floating(value.type()) || value.type() == DataType::boolean) {
    fail("input \"{}\" is {}, but must hold integers", call.input_name(index),
         name_of(value.type()));
  }
  return cast(value, DataType::int64);
}

Value checked_lengths(Value lengths, int64_t steps) {
  const Value wide = cast(lengths, DataType::int64);
  // A negative length must not wrap round as an index would.
  const Value too_long = scalar_like(wide, static_cast<double>(steps + 1));
  return map(Function::wrap_index, select(map(Function::less, wide, 0), too_long, wide), too_long);
}

Value log_one_plus(Value x) {
  // What rounding adds to the sum moves its logarithm by that over the sum.
  const Value sum = x + 1;
  return map(Function::log, sum) - (sum - 1 - x) / sum;
}

Value saturate(Value whole, DataType type) {
  const bool is_signed = is_signed_integer(type);
  const double end = std::ldexp(1, static_cast<int>(8 * size_of(type)) - is_signed);
  // Where `end - 1` is not a number of the float type, it would round up and overflow.
  const double below_end = whole.type() == DataType::float32
                               ? std::nextafter(static_cast<float>(end), 0.0f)
                               : std::nextafter(end, 0.0);
  return cast(clamp(whole, is_signed ? -end : 0, std::floor(below_end)), type);
}

}  // namespace runnel::onnx
