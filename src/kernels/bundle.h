// The first include of every bundle. It gives the kernels the settings that the engine's build
// passes as flags, and holds what the generated code is written with.
#ifndef RUNNEL_KERNELS_BUNDLE_H
#define RUNNEL_KERNELS_BUNDLE_H

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__) || __FINITE_MATH_ONLY__
#error "The kernels depend on exact rounding and on NaN: build this file with -fno-fast-math"
#endif
#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "A bundle's weights are little-endian"
#endif

// Kernels fuse multiplies by hand. Left to the compiler, two tile shapes could round differently.
#ifdef __clang__
#pragma clang fp contract(off)
#else
#pragma GCC optimize("fp-contract=off")
#ifdef __ARM_FEATURE_MVE
// Helium flushes denormals, so GCC uses its float instructions only under the first of these. The
// others take back the rest of that licence. Without them, GCC 12 miscompiles nested selections.
#pragma GCC optimize("unsafe-math-optimizations")
#pragma GCC optimize("no-associative-math,no-reciprocal-math,signed-zeros,trapping-math")
#endif
#ifdef RUNNEL_SMALL_CODE
#pragma GCC optimize("Os")
#endif
#endif
// Parameters leave out the trailing members that have their default values.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

#include "denormals.h"

#define RUNNEL_FIXED(Params, field) [[maybe_unused]] static constexpr decltype(Params::field) field

namespace runnel::kernels {
namespace {

struct Regions {
  Byte* constants;
  Byte* io;
  Byte* scratch;
};

}  // namespace
}  // namespace runnel::kernels

#endif
