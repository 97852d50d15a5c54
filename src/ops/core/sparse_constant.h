// Constants that are mostly zeros. One that is given sparse stays so through views and through
// arithmetic that keeps its zeros, and is made dense only by `evaluate`.
#pragma once

#include <functional>
#include <string>

#include "graph/graph.h"
#include "graph/sparse_tensor.h"

namespace runnel::ops {

/// A file's weights, dense or sparse.
Value constant_of(Graph& graph, const Weights& weights);

/// A constant that `compute` makes only if no other plan of the model holds it. `recipe` must
/// differ wherever the elements do.
Value deferred_constant(Graph& graph, const std::string& recipe, const TensorType& type,
                        std::function<Tensor()> compute);

/// Whether most of a constant comes from weights that were given sparse.
bool is_given_sparse(Value constant);
/// True for those, and where a small sample of the weights behind the constant has many zeros.
bool may_be_sparse(Value constant);

/// The elements of any constant that are not zero.
std::shared_ptr<const SparseTensor> nonzeros_of(Value constant);
/// The int32 sums of int8 weights over all but their first `rank` axes.
Value sparse_row_sums(Value weights, int rank);
/// The elements of a constant, sparse if they were given so and most are still zero.
Weights weights_of(Value constant);

}  // namespace runnel::ops
