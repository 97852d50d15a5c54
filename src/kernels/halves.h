// Vectors to and from IEEE 754 binary16.
#ifndef RUNNEL_KERNELS_HALVES_H
#define RUNNEL_KERNELS_HALVES_H

#include "integer.h"

namespace runnel::kernels {
namespace {

constexpr int32_t half_infinity = 0x7c00, half_nan = 0x7e00, least_normal_half = 0x400;
/// A float has this many more fraction bits, and this much more bias in its exponent field.
constexpr int32_t half_shift = 13, half_rebias = (127 - 15) << 23;

/// For an instruction set that has no conversion of its own.
template <class Isa>
RUNNEL_INLINE Vector<Isa> load_halves(const void* from, long /*less_preferred*/) {
  const IntVector<Isa> bits = load_narrow<Isa>(Type::i16, static_cast<const Byte*>(from));
  const IntVector<Isa> size = bits & 0x7fff;
  const IntVector<Isa> moved = (size << half_shift) + half_rebias;
  const auto normal = reinterpret<Vector<Isa>>(size < half_infinity ? moved : moved + half_rebias);
  return flip_sign<Isa>(size < least_normal_half ? convert<Vector<Isa>>(size) * 0x1p-24f : normal,
                        bits);
}
template <class Isa>
RUNNEL_INLINE auto load_halves(const void* from, int /*preferred*/)
    -> decltype(Isa::widen_halves(from)) {
  return Isa::widen_halves(from);
}
template <class Isa>
RUNNEL_INLINE Vector<Isa> load_halves(const void* from) {
  return load_halves<Isa>(from, 0);
}

/// The bits of the nearest float16 to each lane, with ties to even.
template <class Isa>
RUNNEL_INLINE IntVector<Isa> to_halves(Vector<Isa> x) {
  using Int = IntVector<Isa>;
  const Vector<Isa> size = abs<Isa>(x);
  const auto bits = reinterpret<Int>(size);
  // A carry from rounding lands in the exponent field, as it should.
  const Int normal = (bits - half_rebias + 0xfff + (bits >> half_shift & 1)) >> half_shift;
  // The last place of 0.5 is that of a denormal half, so the addition does the rounding.
  const Int denormal = reinterpret<Int>(size + 0.5f) - reinterpret<int32_t>(0.5f);
  const Int finite = normal < least_normal_half ? denormal : normal;
  const Int beyond = bits > reinterpret<int32_t>(infinity) ? splat_int<Isa>(half_nan)
                                                           : splat_int<Isa>(half_infinity);
  return (normal < half_infinity ? finite : beyond) | (reinterpret<Int>(x) >> 16 & 0x8000);
}

}  // namespace
}  // namespace runnel::kernels

#endif
