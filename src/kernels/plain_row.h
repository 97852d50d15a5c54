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
constexpr bool is_lone_step(const Params& p) {
  return is_plain_row(p) && p.steps == 1 && !p.has_mask && p.has_input_weights;
}

struct PlainRowParams : RecurrentParams {
  static constexpr Index batch = 1;
  static constexpr bool standard = true;
  static constexpr bool has_projection = false, has_attention = false, is_ragged = false;
  static constexpr SparseForm forms[3] = {};
};

/// A stream's usual step.
struct LoneStepParams : PlainRowParams {
  static constexpr Index steps = 1, block_steps = 1;
  static constexpr bool has_mask = false, has_input_weights = true;
};

/// Whether the type alone says so.
template <class Params>
constexpr bool is_known_lone_step() {
  if constexpr (is_fixed<Params>) return is_lone_step(Params{});
  return __is_same(Params, LoneStepParams);
}

}  // namespace
}  // namespace runnel::kernels

#endif
