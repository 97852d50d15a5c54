// Estimates of one pass over a layer's weights, in units that compare within an instruction set.
// `python -m bench.sparse sweep` checks the choices that follow from them.
#pragma once

#include "ops/sparse/choice.h"

namespace runnel::ops {

double dense_cost(const SparseJob& job, const kernels::Geometry& geometry);
double sparse_cost(const SparseJob& job, Packing packing, const PackedSize& size,
                   const kernels::Geometry& geometry);

}  // namespace runnel::ops
