// Most recurrent layers have one row and no options. For those, the engine hands the driver its
// parameters with these facts as constants, or a small step would be mostly the driver's
// arithmetic.
#ifndef RUNNEL_KERNELS_PLAIN_ROW_H
#define RUNNEL_KERNELS_PLAIN_ROW_H

#include "params/recurrent.h"
#include "support.h"

namespace runnel::kernels {
namespace {

template <class Params>
constexpr bool is_plain_row(const Params& p) {
  return p.batch == 1 && p.standard && !p.has_projection && !p.is_ragged &&
         p.forms[0] == SparseForm::dense && p.forms[1] == SparseForm::dense &&
         p.forms[2] == SparseForm::dense;
}

template <class Params>
constexpr bool is_unhoisted(const Params& p) {
  return is_plain_row(p) && p.block_steps == 1 && !p.has_mask && p.has_input_weights;
}

/// Aligned, since a field cannot be read promptly from a copy whose stores straddle cache lines.
struct alignas(64) PlainRowParams : RecurrentParams {
  static constexpr Index batch = 1;
  static constexpr bool standard = true;
  static constexpr bool has_projection = false, has_attention = false, is_ragged = false;
  static constexpr SparseForm forms[3] = {};
};

/// A stream's usual step, and every step of a very small layer.
struct UnhoistedParams : PlainRowParams {
  static constexpr Index block_steps = 1;
  static constexpr bool has_mask = false, has_input_weights = true;
};

/// Whether the type alone says so.
template <class Params>
constexpr bool is_known_unhoisted() {
  if constexpr (is_fixed<Params>) return is_unhoisted(Params{});
  return __is_same(Params, UnhoistedParams);
}

}  // namespace
}  // namespace runnel::kernels

#endif
