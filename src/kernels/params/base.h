// What every kernel's parameters are made of.
//
// A kernel is a template over the type of its parameters. The engine passes one of the structs in
// this folder; a bundle passes an empty type with static constexpr members of the same names.
#ifndef RUNNEL_KERNELS_PARAMS_BASE_H
#define RUNNEL_KERNELS_PARAMS_BASE_H

#include <stddef.h>
#include <stdint.h>

#include "codes.h"

/// Shows a struct's fields, in the order of their declaration, to whatever prints or emits it.
#define RUNNEL_FIELDS(...)                   \
  template <class Visitor>                   \
  auto fields(Visitor visit) const {         \
    return visit(#__VA_ARGS__, __VA_ARGS__); \
  }

namespace runnel::kernels {

using Index = ptrdiff_t;

/// One loop over several operands. Strides count elements unless the kernel says bytes.
template <int Operands>
struct Loop {
  Index size = 1;
  Index stride[Operands] = {};
  RUNNEL_FIELDS(size, stride)
};

/// Up to MaxRank loops, innermost first.
template <int Operands, int MaxRank>
struct Loops {
  int rank = 0;
  Loop<Operands> loop[MaxRank] = {};
  RUNNEL_FIELDS(rank, loop)
};

}  // namespace runnel::kernels

#endif
