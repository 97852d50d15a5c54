// A fused chain of elementwise functions. The engine interprets it over blocks of vectors that stay
// in registers; in a bundle it unrolls into straight code.
#ifndef RUNNEL_KERNELS_MAP_H
#define RUNNEL_KERNELS_MAP_H

#include "functions.h"
#include "integer.h"
#include "params/map.h"

namespace runnel::kernels {
namespace {

template <class Isa, Function Which>
RUNNEL_INLINE Vector<Isa> evaluate(Vector<Isa> a, Vector<Isa> b) {
  const Vector<Isa> zero = splat<Isa>(0);
  const Vector<Isa> one = splat<Isa>(1);
  if constexpr (Which == Function::negate) return -a;
  if constexpr (Which == Function::abs) return abs<Isa>(a);
  if constexpr (Which == Function::sign) return a > zero ? one : a < zero ? -one : a;
  if constexpr (Which == Function::floor) return floor<Isa>(a);
  if constexpr (Which == Function::ceil) return -floor<Isa>(-a);
  if constexpr (Which == Function::round) return round<Isa>(a);
  if constexpr (Which == Function::square) return a * a;
  if constexpr (Which == Function::sqrt) return Isa::sqrt(a);
  if constexpr (Which == Function::exp) return exp<Isa>(a);
  if constexpr (Which == Function::expm1) return expm1<Isa>(a);
  if constexpr (Which == Function::log) return log<Isa>(a);
  if constexpr (Which == Function::sigmoid) return sigmoid<Isa>(a);
  if constexpr (Which == Function::tanh) return tanh<Isa>(a);
  if constexpr (Which == Function::softplus) return softplus<Isa>(a);
  if constexpr (Which == Function::erf) return erf<Isa>(a);
  if constexpr (Which == Function::sin) return sine<Isa, false>(a);
  if constexpr (Which == Function::cos) return sine<Isa, true>(a);
  if constexpr (Which == Function::atan) return atan<Isa>(a);
  if constexpr (Which == Function::add) return a + b;
  if constexpr (Which == Function::subtract) return a - b;
  if constexpr (Which == Function::multiply) return a * b;
  if constexpr (Which == Function::divide) return a / b;
  if constexpr (Which == Function::min) return combine<Isa, Reduction::min>(a, b);
  if constexpr (Which == Function::max) return combine<Isa, Reduction::max>(a, b);
  if constexpr (Which == Function::pow) return pow<Isa>(a, b);
  if constexpr (Which == Function::leaky) return leaky<Isa>(a, b);
  if constexpr (Which == Function::equal) return a == b ? one : zero;
  if constexpr (Which == Function::less) return a < b ? one : zero;
  if constexpr (Which == Function::less_equal) return a <= b ? one : zero;
  return a;
}

/// Too long to repeat for each vector of a block, or to share the registers with one.
constexpr bool is_long(Function function) {
  return function == Function::expm1 || function == Function::log ||
         function == Function::softplus || function == Function::sin || function == Function::cos ||
         function == Function::atan || function == Function::pow;
}

template <class Isa, Function Which>
RUNNEL_OUT_OF_LINE void evaluate_each(Vector<Isa>* a, const Vector<Isa>* b, int count) {
  for (int i = 0; i < count; ++i) a[i] = evaluate<Isa, Which>(a[i], b[i]);
}

/// The vectors of one operand in a block. Each has `width` lanes, but the last has `last_width`.
struct BlockPlace {
  Byte* first;
  Index vector_stride;
  Index lane_stride;
  int width;
  int last_width;
};

template <class Isa, class T>
RUNNEL_INLINE Vector<Isa> load_as_float(const Byte* from, Index stride, int width) {
  if (stride == 0) return splat<Isa>(static_cast<float>(read_aligned<T>(from)));
  float values[lanes<Isa>] = {};
  for (int i = 0; i < width; ++i)
    values[i] = static_cast<float>(read_aligned<T>(from + i * stride));
  return load<Isa>(values);
}

/// The uncommon loads: other types, and floats that are not adjacent.
template <class Isa>
void gather_block(Vector<Isa>* to, int count, Type type, const BlockPlace& place) {
  for (int i = 0; i < count; ++i) {
    const Byte* from = place.first + i * place.vector_stride;
    const int width = i + 1 < count ? place.width : place.last_width;
    if (type != Type::f32 && place.lane_stride == bytes_of(type)) {
      to[i] = convert<Vector<Isa>>(
          type == Type::i32 ? load_ints<Isa>(from)
                            : load_narrow<Isa>(type == Type::boolean ? Type::u8 : type, from));
      continue;
    }
    switch (type) {
      case Type::f32: to[i] = load_as_float<Isa, float>(from, place.lane_stride, width); break;
      case Type::i32: to[i] = load_as_float<Isa, int32_t>(from, place.lane_stride, width); break;
      case Type::i16: to[i] = load_as_float<Isa, int16_t>(from, place.lane_stride, width); break;
      case Type::i8: to[i] = load_as_float<Isa, int8_t>(from, place.lane_stride, width); break;
      default: to[i] = load_as_float<Isa, uint8_t>(from, place.lane_stride, width); break;
    }
  }
}

/// Truncated and saturated, with 0 for NaN.
template <class Isa>
RUNNEL_INLINE IntVector<Isa> to_integers(Vector<Isa> x) {
  constexpr float below_2_to_31 = 0x1.fffffep30f;
  return convert<IntVector<Isa>>(is_number(x) ? clamp<Isa>(x, -0x1p31f, below_2_to_31)
                                              : splat<Isa>(0));
}

template <class Isa>
void store_block_as_integers(const Vector<Isa>* from, int count, Type type,
                             const BlockPlace& place) {
  for (int i = 0; i < count; ++i) {
    Byte* to = place.first + i * place.vector_stride;
    const int width = i + 1 < count ? place.width : place.last_width;
    const Vector<Isa> zero = splat<Isa>(0);
    const Vector<Isa> x =
        type == Type::boolean ? (from[i] == zero ? zero : splat<Isa>(1)) : from[i];
    store_narrow<Isa>(type, to, to_integers<Isa>(x), width);
  }
}

/// Blocks of vectors, spaced by `step` from `start`.
struct MapRun {
  Cursor<Byte, MapParams::max_operands> start;
  Loop<MapParams::max_operands> step;
  int width;
  int last_width;
};

template <class Isa, int Count, class Params>
class MapBlock {
 public:
  using Block = Vector<Isa>[Count];
  using Temporaries = Block[MapParams::max_temporaries];

  RUNNEL_INLINE MapBlock(const Params& params, const MapRun& run, Index first,
                         Temporaries& temporaries)
      : p_(params), run_(run), first_(first), temporaries_(temporaries) {}

  RUNNEL_INLINE void run() const {
    Block values = {};
    if constexpr (is_fixed<Params>) {
      execute_all(values, typename Counting<Params::instruction_count>::Type{});
    } else {
      for (int i = 0; i < p_.instruction_count; ++i) execute(values, i);
    }
    const BlockPlace to = place(0);
    if (p_.types[0] == Type::f32) {
      each([&](int i) RUNNEL_INLINE_LAMBDA {
        Isa::store_first(reinterpret_cast<float*>(to.first + i * to.vector_stride), values[i],
                         i + 1 < Count ? to.width : to.last_width);
      });
    } else if (lanes<Isa> >= 8 && p_.types[0] == Type::i8 && to.last_width == lanes<Isa>) {
      each([&](int i) RUNNEL_INLINE_LAMBDA {
        store_narrow<Isa>(Type::i8, to.first + i * to.vector_stride, to_integers<Isa>(values[i]),
                          lanes<Isa>);
      });
    } else {
      Block spilled;
      copy(spilled, values);
      store_block_as_integers<Isa>(spilled, Count, p_.types[0], to);
    }
  }

 private:
  template <class Body>
  RUNNEL_INLINE static void each(Body body) {
    RUNNEL_UNROLL
    for (int i = 0; i < Count; ++i) body(i);
  }
  RUNNEL_INLINE static void copy(Block& to, const Block& from) {
    each([&](int i) RUNNEL_INLINE_LAMBDA { to[i] = from[i]; });
  }

  RUNNEL_INLINE BlockPlace place(int operand) const {
    const Index stride = run_.step.stride[operand];
    return {run_.start[operand] + first_ * stride, stride, p_.lanes.stride[operand], run_.width,
            first_ + Count == run_.step.size ? run_.last_width : run_.width};
  }

  /// Calls body(i, vector i of the argument). Each source gets its own copy of the body, so that
  /// the argument never passes through a second block of registers.
  template <class Body>
  RUNNEL_INLINE void with_argument(const Argument& argument, Body body) const {
    if (argument.from == Argument::From::number) {
      const Vector<Isa> number = splat<Isa>(argument.number);
      return each([&](int i) RUNNEL_INLINE_LAMBDA { body(i, number); });
    }
    if (argument.from == Argument::From::temporary) {
      return each([&](int i) RUNNEL_INLINE_LAMBDA { body(i, temporaries_[argument.index][i]); });
    }
    const BlockPlace from = place(argument.index);
    const auto at = [&](int i) RUNNEL_INLINE_LAMBDA { return from.first + i * from.vector_stride; };
    if (from.lane_stride == 0) {
      each([&](int i) RUNNEL_INLINE_LAMBDA { body(i, splat<Isa>(read_aligned<float>(at(i)))); });
    } else {
      each([&](int i) RUNNEL_INLINE_LAMBDA { body(i, load<Isa>(at(i))); });
    }
  }
  RUNNEL_INLINE void fetch(Block& to, const Argument& argument) const {
    with_argument(argument, [&](int i, Vector<Isa> x) RUNNEL_INLINE_LAMBDA { to[i] = x; });
  }

  template <Function Which>
  RUNNEL_INLINE void apply(Block& values, const Instruction& instruction) const {
    const Argument& second = instruction.arguments[1];
    if constexpr (Which == Function::select) {
      Block chosen;
      fetch(chosen, second);
      with_argument(instruction.arguments[2],
                    [&](int i, Vector<Isa> otherwise) RUNNEL_INLINE_LAMBDA {
                      values[i] = values[i] == 0.0f ? otherwise : chosen[i];
                    });
    } else if constexpr (Which == Function::identity) {
      if (second.from != Argument::From::gathered) return;
      // Dequantising is common enough to stay in registers.
      if (p_.types[second.index] == Type::i8 && p_.lanes.stride[second.index] == 1) {
        const BlockPlace from = place(second.index);
        return each([&](int i) RUNNEL_INLINE_LAMBDA {
          values[i] = convert<Vector<Isa>>(widen_bytes<Isa>(from.first + i * from.vector_stride));
        });
      }
      if (lanes<Isa> >= 8 && p_.types[second.index] == Type::i32 &&
          p_.lanes.stride[second.index] == 4) {
        const BlockPlace from = place(second.index);
        return each([&](int i) RUNNEL_INLINE_LAMBDA {
          values[i] = convert<Vector<Isa>>(load_ints<Isa>(from.first + i * from.vector_stride));
        });
      }
      Block gathered;
      gather_block<Isa>(gathered, Count, p_.types[second.index], place(second.index));
      copy(values, gathered);
    } else if constexpr (is_long(Which)) {
      Block spilled[2];
      copy(spilled[0], values);
      if constexpr (arity(Which) > 1) fetch(spilled[1], second);
      evaluate_each<Isa, Which>(spilled[0], spilled[arity(Which) - 1], Count);
      copy(values, spilled[0]);
    } else if constexpr (arity(Which) == 1) {
      each([&](int i)
               RUNNEL_INLINE_LAMBDA { values[i] = evaluate<Isa, Which>(values[i], values[i]); });
    } else {
      // Against a number, which is never NaN, a bound is one instruction.
      const bool bounds = (Which == Function::min || Which == Function::max) &&
                          second.from == Argument::From::number;
      with_argument(second, [&](int i, Vector<Isa> x) RUNNEL_INLINE_LAMBDA {
        values[i] = !bounds                  ? evaluate<Isa, Which>(values[i], x)
                    : Which == Function::min ? Isa::min(x, values[i])
                                             : Isa::max(x, values[i]);
      });
    }
  }

  template <int... Position>
  RUNNEL_INLINE void execute_all(Block& values, Sequence<Position...> /*positions*/) const {
    (execute(values, Constant<Position>{}), ...);
  }

  template <class Position>
  RUNNEL_INLINE void execute(Block& values, Position position) const {
    const Instruction& instruction = p_.instructions[static_cast<int>(position)];
    if (instruction.arguments[0].from != Argument::From::previous)
      fetch(values, instruction.arguments[0]);
    if constexpr (is_fixed<Params>) {
      apply<Params::instructions[Position::value].function>(values, instruction);
    } else {
      with_constant<0, static_cast<int>(Function::select)>(
          static_cast<int>(instruction.function), [&](auto function) RUNNEL_INLINE_LAMBDA {
            apply<Function{function.value}>(values, instruction);
          });
    }
    if (instruction.keep >= 0) copy(temporaries_[instruction.keep], values);
  }

  const Params& p_;
  const MapRun& run_;
  Index first_;
  Temporaries& temporaries_;
};

/// Runs whole blocks of Count vectors from `first`, and says where it stopped.
template <class Isa, int Count, class Params>
Index map_blocks(const Params& p, const MapRun& run, Index first) {
  typename MapBlock<Isa, Count, Params>::Temporaries temporaries;
  for (; first + Count <= run.step.size; first += Count) {
    MapBlock<Isa, Count, Params>(p, run, first, temporaries).run();
  }
  return first;
}

template <class Isa, class Params>
RUNNEL_INLINE void map_run(const Params& p, const MapRun& run) {
  // With nothing to decode, a bundle gains nothing from larger blocks.
  constexpr int most = is_fixed<Params> ? 1 : Isa::geometry.map_vectors;
  constexpr int few = 3;
  Index done = 0;
  if (run.step.size >= most) done = map_blocks<Isa, most>(p, run, done);
  if constexpr (most > 2 * few) {
    if (run.step.size - done >= few) done = map_blocks<Isa, few>(p, run, done);
  }
  if constexpr (most > 1) {
    if (done < run.step.size) map_blocks<Isa, 1>(p, run, done);
  }
}

template <class Isa, class Params>
Outcome map(const Params& p, Operands operands) {
  Loop<MapParams::max_operands> vectors = {divide_up(p.lanes.size, lanes<Isa>)};
  RUNNEL_UNROLL
  for (int i = 0; i < MapParams::max_operands; ++i)
    vectors.stride[i] = p.lanes.stride[i] * lanes<Isa>;
  const auto last_width = static_cast<int>(p.lanes.size - (vectors.size - 1) * lanes<Isa>);
  using MapCursor = Cursor<Byte, MapParams::max_operands>;
  for_each_point(p.outer, MapCursor::of(operands), [&](const MapCursor& at) RUNNEL_INLINE_LAMBDA {
    if (p.rows.size == 1) return map_run<Isa>(p, {at, vectors, lanes<Isa>, last_width});
    for (Index column = 0; column < vectors.size; ++column) {
      const int width = column + 1 < vectors.size ? lanes<Isa> : last_width;
      map_run<Isa>(p, {at.moved(vectors, column), p.rows, width, width});
    }
  });
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
