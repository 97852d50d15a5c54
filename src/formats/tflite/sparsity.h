#pragma once

#include "formats/tflite/flatbuffer.h"
#include "graph/sparse_tensor.h"

namespace runnel::tflite {

/// Places `values` as a SparsityParameters table says: a tree with a level for each axis and for
/// each axis of a block, where a level is either dense or compressed rows.
SparseTensor sparse_elements(const Table& sparsity, const Shape& shape, const Tensor& values);

}  // namespace runnel::tflite
