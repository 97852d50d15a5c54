#pragma once

#include "graph/sparse_tensor.h"

namespace runnel::builder {

/// From compressed sparse rows. Checks them.
SparseTensor from_rows(Shape shape, const Tensor& row_starts, const Tensor& columns,
                       const Tensor& values);

}  // namespace runnel::builder
