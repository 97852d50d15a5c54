#include "graph/sparse_tensor.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "graph/fail.h"
#include "graph/shape.h"

namespace runnel {
namespace {

/// Calls body with a zero of the unsigned type that is as wide as an element.
template <class Body>
auto with_bits_of(DataType type, Body body) {
  switch (size_of(type)) {
    case 1: return body(uint8_t{});
    case 2: return body(uint16_t{});
    case 4: return body(uint32_t{});
    default: return body(uint64_t{});
  }
}

template <class Bits>
const Bits* bits_of(const Tensor& tensor) {
  return reinterpret_cast<const Bits*>(tensor.bytes().data());
}

template <class Bits>
Bits magnitude_mask(DataType type) {
  return static_cast<Bits>(~Bits{}) >> (is_floating(type) ? 1 : 0);
}

/// A radix sort, which transposes millions of weights several times as fast as std::sort.
void sort_by_position(std::vector<Placement>& placements) {
  constexpr int digit_bits = 11;
  std::vector<Placement> sorted(placements.size());
  for (int shift = 0; shift < 32; shift += digit_bits) {
    const auto digit = [&](Placement each) {
      return (each.position >> shift) % (1U << digit_bits);
    };
    std::array<uint32_t, 1 << digit_bits> next = {};
    for (const Placement each : placements) ++next[digit(each)];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0U);
    for (const Placement each : placements) sorted[next[digit(each)]++] = each;
    placements.swap(sorted);
  }
}

}  // namespace

SparseTensor placed(Shape shape, std::vector<Placement> placements, const Tensor& values) {
  if (!std::ranges::is_sorted(placements, {}, &Placement::position)) sort_by_position(placements);
  const auto twice = std::ranges::adjacent_find(placements, {}, &Placement::position);
  if (twice != placements.end()) {
    Shape coordinates = dense_strides(shape);
    for (size_t axis = 0; axis < shape.size(); ++axis)
      coordinates[axis] = twice->position / std::max<int64_t>(coordinates[axis], 1) % shape[axis];
    fail("element {} is given twice", to_string(coordinates));
  }
  std::vector<uint32_t> numbers(placements.size());
  std::ranges::transform(placements, numbers.begin(), &Placement::index);
  Tensor ordered = picked(values, numbers);
  std::ranges::transform(placements, numbers.begin(), &Placement::position);
  return {std::move(shape), std::move(numbers), std::move(ordered)};
}

SparseTensor from_indices(Shape shape, const Tensor& indices, const Tensor& values) {
  if (shape.size() > max_rank)
    unsupported("it has {} axes, and the limit is {}", shape.size(), max_rank);
  const int64_t size = element_count(shape);
  if (values.shape().size() != 1)
    fail("its values have shape {}, but must be a list", to_string(values.shape()));
  const int64_t count = values.shape()[0];
  if (count == 0 && indices.size() == 0) return {std::move(shape), {}, values};
  const bool is_flat = indices.shape() == Shape{count};
  if (is_floating(indices.type()) ||
      (!is_flat && indices.shape() != Shape{count, std::ssize(shape)})) {
    fail("its indices are {} {}, but {} values in {} need integers of shape [{}] or [{}, {}]",
         name_of(indices.type()), to_string(indices.shape()), count, to_string(shape), count, count,
         shape.size());
  }
  const Shape bounds = is_flat ? Shape{size} : shape;
  const Tensor wide = indices.cast(DataType::int64);
  const int64_t* next = wide.values<int64_t>().data();
  std::vector<Placement> placements(count);
  for (uint32_t index = 0; index < count; ++index) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      if (*next < 0 || *next >= bound)
        fail("value {} has index {}, which is outside {}", index, *next, to_string(shape));
      position = position * bound + *next++;
    }
    placements[index] = {static_cast<uint32_t>(position), index};
  }
  return placed(std::move(shape), std::move(placements), values);
}

Tensor picked(const Tensor& values, std::span<const uint32_t> indices) {
  Tensor result = Tensor::uninitialised(values.type(), {std::ssize(indices)});
  with_bits_of(values.type(), [&]<class Bits>(Bits) {
    std::ranges::transform(indices, reinterpret_cast<Bits*>(result.bytes().data()),
                           [from = bits_of<Bits>(values)](uint32_t index) { return from[index]; });
  });
  return result;
}

std::vector<uint32_t> nonzero_indices(const Tensor& values) {
  return with_bits_of(values.type(), [&]<class Bits>(Bits) {
    const std::span all(bits_of<Bits>(values), values.size());
    const auto counts = [mask = magnitude_mask<Bits>(values.type())](Bits bits) {
      return (bits & mask) != 0;
    };
    // With a spare place, the loop needs no branch that random zeros would defeat.
    std::vector<uint32_t> indices(std::ranges::count_if(all, counts) + 1);
    size_t found = 0;
    for (uint32_t index = 0; index < all.size(); ++index) {
      indices[found] = index;
      found += counts(all[index]);
    }
    indices.pop_back();
    return indices;
  });
}

bool is_zero_at(const Tensor& values, size_t index) {
  return with_bits_of(values.type(), [&]<class Bits>(Bits) {
    return (bits_of<Bits>(values)[index] & magnitude_mask<Bits>(values.type())) == 0;
  });
}

SparseTensor to_sparse(const Tensor& dense) {
  std::vector<uint32_t> positions = nonzero_indices(dense);
  Tensor values = picked(dense, positions);
  return {dense.shape(), std::move(positions), std::move(values)};
}

Tensor to_dense(const SparseTensor& sparse) {
  Tensor dense(sparse.type(), sparse.shape);
  with_bits_of(sparse.type(), [&]<class Bits>(Bits) {
    auto* to = reinterpret_cast<Bits*>(dense.bytes().data());
    const Bits* from = bits_of<Bits>(sparse.values);
    for (const uint32_t position : sparse.positions) to[position] = *from++;
  });
  return dense;
}

}  // namespace runnel
