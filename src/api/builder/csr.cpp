#include "api/builder/csr.h"

#include <algorithm>

#include "graph/fail.h"
#include "graph/shape.h"

namespace runnel::builder {

SparseTensor from_rows(Shape shape, const Tensor& row_starts, const Tensor& columns,
                       const Tensor& values) {
  if (shape.size() != 2) fail("its shape is {}, but must have two axes", to_string(shape));
  element_count(shape);
  const auto integers = [](const char* name, const Tensor& list, int64_t count) {
    if (list.shape() != Shape{count} || (count > 0 && is_floating(list.type()))) {
      fail("its {} are {} {}, but must be {} integers", name, name_of(list.type()),
           to_string(list.shape()), count);
    }
    return list.cast(DataType::int64);
  };
  const auto count = static_cast<int64_t>(values.size());
  const Tensor starts = integers("row starts", row_starts, shape[0] + 1);
  const auto bounds = starts.values<int64_t>();
  if (bounds.front() != 0 || bounds.back() != count || !std::ranges::is_sorted(bounds))
    fail("its row starts must rise from 0 to the number of values, {}", count);
  const Tensor wide = integers("columns", columns, count);
  const auto column_of = wide.values<int64_t>();
  std::vector<Placement> placements(count);
  for (uint32_t index = 0, row = 0; index < count; ++index) {
    while (bounds[row + 1] <= index) ++row;
    if (column_of[index] < 0 || column_of[index] >= shape[1])
      fail("row {} has column {}, which is outside {}", row, column_of[index], to_string(shape));
    placements[index] = {static_cast<uint32_t>(row * shape[1] + column_of[index]), index};
  }
  return placed(std::move(shape), std::move(placements), values);
}

}  // namespace runnel::builder
