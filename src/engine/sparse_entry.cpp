// Compiled once for each instruction set. Four kernels would otherwise each have these loops.
#include RUNNEL_ISA_HEADER
#include "kernels/sparse.h"

namespace runnel::kernels::RUNNEL_SET {

void add_shared_bytes(const SparseTile& tile, SparseForm form) {
  add_tile<RUNNEL_ISA, int8_t, int8_t>(tile, form);
}

// An extension for byte products changes none of the others.
#ifndef RUNNEL_EXTENDS_SET
template <class Input>
void stage_shared(const SparseProduct<Input>& product, Index first_row) {
  stage_inputs<RUNNEL_ISA>(product, first_row);
}
template void stage_shared(const SparseProduct<float>&, Index);
template void stage_shared(const SparseProduct<int8_t>&, Index);

template <class Weight, class Input>
void add_shared(const SparseTile& tile, SparseForm form) {
  add_tile<RUNNEL_ISA, Weight, Input>(tile, form);
}
template void add_shared<float, float>(const SparseTile&, SparseForm);
template void add_shared<ByteWeight, float>(const SparseTile&, SparseForm);
template void add_shared<int32_t, int32_t>(const SparseTile&, SparseForm);
template void add_shared<SmallWeight, int32_t>(const SparseTile&, SparseForm);
#endif

}  // namespace runnel::kernels::RUNNEL_SET
