// Float products with weights that are stored as float16 or int8, and widened in registers.
#ifndef RUNNEL_KERNELS_NARROW_H
#define RUNNEL_KERNELS_NARROW_H

#include "halves.h"

namespace runnel::kernels {

enum class HalfWeight : uint16_t {};
enum class ByteWeight : int8_t {};

namespace {

template <class Isa>
struct Multiplier<Isa, HalfWeight> : Multiplier<Isa, float> {
  RUNNEL_INLINE static Vector<Isa> vector(const HalfWeight* from) { return load_halves<Isa>(from); }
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
