#include "formats/tflite/sparsity.h"

#include <algorithm>
#include <numeric>

#include "graph/fail.h"
#include "graph/shape.h"

namespace runnel::tflite {
namespace {

struct Level {
  int64_t length = 0;
  int64_t stride = 0;
  bool is_compressed = false;
  Shape segments, indices;
};

void expect(bool holds, const char* fault) {
  if (!holds) fail("its sparse form is damaged: {}", fault);
}

/// A union of vectors. The field before it says which member it holds.
Shape index_vector(const Table& level, int field) {
  enum Member { int32 = 1, uint16, uint8 };
  const auto widened = [](const auto& list) { return Shape(list.begin(), list.end()); };
  const Table holder = level.table(field);
  switch (level.scalar<uint8_t>(field - 1)) {
    case int32: return holder.integers(0);
    case uint16: return widened(holder.list<uint16_t>(0));
    case uint8: return widened(holder.list<uint8_t>(0));
    default: return {};
  }
}

std::vector<Level> levels_of(const Table& sparsity, const Shape& shape) {
  enum Field { traversal_order, block_map, dimensions };
  enum LevelField { format, dense_size, segments = 3, indices = 5 };
  const Shape order = sparsity.integers(traversal_order), blocked = sparsity.integers(block_map);
  const std::vector<Table> tables = sparsity.tables(dimensions);
  const auto rank = std::ssize(shape);
  expect(std::ssize(blocked) <= rank, "a block has too many axes");
  Shape all(rank + blocked.size());
  std::ranges::iota(all, 0);
  expect(std::ranges::is_permutation(order, all) && tables.size() == all.size(),
         "its levels do not match its axes");

  // By axis, with those of a block last.
  Shape lengths = shape, strides = dense_strides(shape);
  for (const int64_t axis : blocked) {
    const auto level = std::ranges::find(order, std::ssize(lengths)) - order.begin();
    const int64_t size = tables[level].integer(dense_size);
    expect(axis >= 0 && axis < rank && size > 0 && lengths[axis] % size == 0,
           "its blocks do not divide its shape");
    lengths.push_back(size);
    strides.push_back(strides[axis]);
    lengths[axis] /= size;
    strides[axis] *= size;
  }
  std::vector<Level> levels;
  for (size_t i = 0; i < tables.size(); ++i) {
    levels.push_back({lengths[order[i]], strides[order[i]], tables[i].flag(format),
                      index_vector(tables[i], segments), index_vector(tables[i], indices)});
  }
  return levels;
}

}  // namespace

SparseTensor sparse_elements(const Table& sparsity, const Shape& shape, const Tensor& values) {
  const std::vector<Level> levels = levels_of(sparsity, shape);
  // Each branch ends in a value or a segment, which bounds what a small file can ask for.
  size_t most_branches = values.size();
  for (const Level& level : levels) most_branches = std::max(most_branches, level.segments.size());

  std::vector<Placement> branches = {{0, 0}};
  for (const Level& level : levels) {
    std::vector<Placement> next;
    const auto add = [&](Placement parent, int64_t index) {
      expect(index >= 0 && index < level.length, "an index is out of range");
      expect(next.size() < most_branches, "it has too few values");
      next.push_back({static_cast<uint32_t>(parent.position + index * level.stride),
                      static_cast<uint32_t>(next.size())});
    };
    const Shape& bounds = level.segments;
    expect(!level.is_compressed ||
               (bounds.size() == branches.size() + 1 && bounds.front() == 0 &&
                std::ranges::is_sorted(bounds) && bounds.back() == std::ssize(level.indices)),
           "its segments do not match its indices");
    for (const Placement parent : branches) {
      if (level.is_compressed) {
        for (int64_t i = bounds[parent.index]; i < bounds[parent.index + 1]; ++i)
          add(parent, level.indices[i]);
      } else {
        for (int64_t i = 0; i < level.length; ++i) add(parent, i);
      }
    }
    branches = std::move(next);
  }
  expect(branches.size() == values.size(), "its values do not match its indices");
  return placed(shape, std::move(branches), values);
}

}  // namespace runnel::tflite
