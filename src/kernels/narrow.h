// Float products with weights that are stored as float16 or int8, and widened in registers.
#ifndef RUNNEL_KERNELS_NARROW_H
#define RUNNEL_KERNELS_NARROW_H

#include "integer.h"

namespace runnel::kernels {
namespace {

/// A finite float16.
enum class HalfWeight : uint16_t {};
enum class ByteWeight : int8_t {};

/// For an instruction set that has no conversion of its own.
template <class Isa>
RUNNEL_INLINE Vector<Isa> widen_halves(const HalfWeight* from, long /*less_preferred*/) {
  const IntVector<Isa> bits = load_narrow<Isa>(Type::i16, reinterpret_cast<const Byte*>(from));
  const IntVector<Isa> size = bits & 0x7fff;
  const auto normal = reinterpret<Vector<Isa>>((size << 13) + ((127 - 15) << 23));
  return flip_sign<Isa>(size < 0x400 ? convert<Vector<Isa>>(size) * 0x1p-24f : normal, bits);
}
template <class Isa>
RUNNEL_INLINE auto widen_halves(const HalfWeight* from, int /*preferred*/)
    -> decltype(Isa::widen_halves(from)) {
  return Isa::widen_halves(from);
}

template <class Isa>
struct Multiplier<Isa, HalfWeight> : Multiplier<Isa, float> {
  RUNNEL_INLINE static Vector<Isa> vector(const HalfWeight* from) {
    return widen_halves<Isa>(from, 0);
  }
};

template <class Isa>
struct Multiplier<Isa, ByteWeight> : Multiplier<Isa, float> {
  RUNNEL_INLINE static Vector<Isa> vector(const ByteWeight* from) {
    return convert<Vector<Isa>>(widen_bytes<Isa>(from));
  }
};

}  // namespace
}  // namespace runnel::kernels

#endif
