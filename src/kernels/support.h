// What every kernel is written with.
//
// Kernels live in an unnamed namespace. Each instruction set is compiled with its own flags, and a
// function shared between two would let the linker keep the AVX-512 copy for everyone.
//
// Kernels may read, and then ignore, up to one vector past the end of an operand; the planner
// leaves that room. They never write outside their outputs.
#ifndef RUNNEL_KERNELS_SUPPORT_H
#define RUNNEL_KERNELS_SUPPORT_H

#include "params/base.h"

#define RUNNEL_INLINE inline __attribute__((always_inline))
#define RUNNEL_INLINE_LAMBDA __attribute__((always_inline))
#define RUNNEL_OUT_OF_LINE __attribute__((noinline))
#define RUNNEL_UNROLL _Pragma("GCC unroll 32")
// For a vector of 32-bit numbers that is aligned only as they are. Told so, GCC 12 moves each of
// Helium's lanes alone, though its loads and stores need only whole words.
#if defined(__ARM_FEATURE_MVE) && !defined(__clang__)
#define RUNNEL_WORD_ALIGNED __attribute__((may_alias))
#else
#define RUNNEL_WORD_ALIGNED __attribute__((aligned(4), may_alias))
#endif

namespace runnel::kernels {
namespace {

using Byte = unsigned char;
using Operands = void* const*;

/// A bundle's parameters: every field is a static constexpr member.
template <class Params>
constexpr bool is_fixed = __is_empty(Params);

template <int Value>
struct Constant {
  static constexpr int value = Value;
  constexpr explicit operator int() const { return Value; }
};

template <int... Values>
struct Sequence {};
template <int Count, int... Values>
struct Counting : Counting<Count - 1, Count - 1, Values...> {};
template <int... Values>
struct Counting<0, Values...> {
  using Type = Sequence<Values...>;
};

template <class T>
RUNNEL_INLINE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

/// Of a scalar, or of each lane.
template <class T>
RUNNEL_INLINE auto is_number(T x) {
  return x == x;  // NOLINT(misc-redundant-expression): only NaN differs from itself.
}

RUNNEL_INLINE constexpr Index divide_up(Index value, Index divisor) {
  return (value + divisor - 1) / divisor;
}

/// Where unaligned access is off, GCC would leave a memcpy of one value as a call.
template <class T>
struct __attribute__((packed, may_alias)) Packed {
  T value;
};

template <class T>
RUNNEL_INLINE T read(const void* address) {
  return static_cast<const Packed<T>*>(address)->value;
}

template <class T>
RUNNEL_INLINE void write(void* address, T value) {
  static_cast<Packed<T>*>(address)->value = value;
}

template <class T>
constexpr size_t alignment_of = alignof(T) < 4 ? alignof(T) : 4;

/// For a tensor's elements, or vectors of 32-bit ones. A core with no unaligned access would
/// otherwise move them a byte at a time.
template <class T>
RUNNEL_INLINE T read_aligned(const void* address) {
#ifdef __ARM_FEATURE_MVE
  typedef T Words RUNNEL_WORD_ALIGNED;
  if constexpr (sizeof(T) == 16) return *static_cast<const Words*>(address);
#endif
  return read<T>(__builtin_assume_aligned(address, alignment_of<T>));
}
template <class T>
RUNNEL_INLINE void write_aligned(void* address, T value) {
#ifdef __ARM_FEATURE_MVE
  typedef T Words RUNNEL_WORD_ALIGNED;
  if constexpr (sizeof(T) == 16) return static_cast<void>(*static_cast<Words*>(address) = value);
#endif
  write(__builtin_assume_aligned(address, alignment_of<T>), value);
}

RUNNEL_INLINE bool are_words(const Byte* to, const Byte* from, Index bytes) {
  return (reinterpret_cast<uintptr_t>(to) | reinterpret_cast<uintptr_t>(from) | bytes) % 4 == 0;
}

RUNNEL_INLINE void copy_bytes(Byte* to, const Byte* from, Index bytes) {
#ifdef __ARM_FEATURE_MVE
  // Newlib's memcpy does not use Helium, whose vectors of bytes need no alignment.
  __asm__ volatile(
      "wlstp.8 lr, %2, 2f\n1:\tvldrb.8 q0, [%1], #16\n\tvstrb.8 q0, [%0], #16\n\tletp lr, 1b\n2:"
      : "+r"(to), "+r"(from)
      : "r"(bytes)
      : "lr", "d0", "d1", "memory");
  return;
#elif defined(__ARM_ARCH_ISA_THUMB) && __ARM_ARCH_ISA_THUMB == 2 && \
    !defined(__ARM_FEATURE_UNALIGNED)
  // Newlib's memcpy makes unaligned accesses whatever its caller's flags. The volatile keeps the
  // compiler from turning this loop back into a call.
  if (!are_words(to, from, bytes)) {
    for (volatile Byte* next = to; bytes > 0; --bytes) *next++ = *from++;
    return;
  }
#endif
  __builtin_memcpy(to, from, bytes);
}

/// The lowest 1 to 8 bytes.
RUNNEL_INLINE void write_first_bytes(Byte* to, uint64_t bytes, int count) {
  if (count == 8) return write(to, bytes);
  if (count == 4) return write(to, static_cast<uint32_t>(bytes));
  for (int i = 0; i < count; ++i, bytes >>= 8) to[i] = static_cast<Byte>(bytes);
}

template <class To, class From>
RUNNEL_INLINE To reinterpret(From value) {
  static_assert(sizeof(To) == sizeof(From));
  return read<To>(&value);
}

RUNNEL_INLINE int32_t rounded_high_half(int32_t a, int32_t b) {
  return static_cast<int32_t>((int64_t{a} * b + (1 << 30)) >> 31);
}

/// Calls body(Constant<value>) if value is in [First, Last].
template <int First, int Last, class Body>
RUNNEL_INLINE void with_constant(int value, Body body) {
  static_assert(Last < 40);
#define RUNNEL_CASE(n)                                                \
  case n:                                                             \
    if constexpr (First <= (n) && (n) <= Last) body(Constant<(n)>{}); \
    break;
#define RUNNEL_FIVE_CASES(n) \
  RUNNEL_CASE(n) RUNNEL_CASE((n) + 1) RUNNEL_CASE((n) + 2) RUNNEL_CASE((n) + 3) RUNNEL_CASE((n) + 4)
  // clang-format off
  switch (value) {
    RUNNEL_FIVE_CASES(0) RUNNEL_FIVE_CASES(5) RUNNEL_FIVE_CASES(10) RUNNEL_FIVE_CASES(15)
    RUNNEL_FIVE_CASES(20) RUNNEL_FIVE_CASES(25) RUNNEL_FIVE_CASES(30) RUNNEL_FIVE_CASES(35)
    default: break;
  }
  // clang-format on
#undef RUNNEL_FIVE_CASES
#undef RUNNEL_CASE
}

/// As with_constant, for the value get(params). A bundle instantiates only the case that it uses.
template <int First, int Last, class Params, class Get, class Body>
RUNNEL_INLINE void specialise(const Params& params, Get get, Body body) {
  if constexpr (is_fixed<Params>) {
    constexpr int value = static_cast<int>(get(Params{}));
    if constexpr (First <= value && value <= Last) body(Constant<value>{});
  } else {
    with_constant<First, Last>(static_cast<int>(get(params)), body);
  }
}

/// One pointer for each operand of a kernel. Strides count units of T.
template <class T, int Count>
struct Cursor {
  T* at[Count];

  RUNNEL_INLINE static Cursor of(Operands operands) {
    Cursor cursor;
    RUNNEL_UNROLL
    for (int i = 0; i < Count; ++i) cursor.at[i] = static_cast<T*>(operands[i]);
    return cursor;
  }
  RUNNEL_INLINE T* operator[](int operand) const { return at[operand]; }
  RUNNEL_INLINE Cursor moved(const Loop<Count>& loop, Index steps) const {
    Cursor cursor;
    RUNNEL_UNROLL
    for (int i = 0; i < Count; ++i) cursor.at[i] = at[i] + steps * loop.stride[i];
    return cursor;
  }
};

/// Calls body(cursor) at every point of the loops, none of which is empty.
template <class T, int Count, int MaxRank, class Body>
RUNNEL_INLINE void for_each_point(const Loops<Count, MaxRank>& loops, Cursor<T, Count> cursor,
                                  Body body) {
  Index position[MaxRank];
  for (int axis = 0; axis < loops.rank; ++axis) position[axis] = 0;
  for (;;) {
    body(cursor);
    int axis = 0;
    for (; axis < loops.rank && ++position[axis] == loops.loop[axis].size; ++axis) {
      cursor = cursor.moved(loops.loop[axis], 1 - position[axis]);
      position[axis] = 0;
    }
    if (axis == loops.rank) return;
    cursor = cursor.moved(loops.loop[axis], 1);
  }
}

constexpr Index bytes_of(Type type) {
  switch (type) {
    case Type::u8:
    case Type::i8:
    case Type::boolean: return 1;
    case Type::u16:
    case Type::i16:
    case Type::f16: return 2;
    case Type::f32:
    case Type::i32:
    case Type::u32: return 4;
    default: return 8;
  }
}

}  // namespace
}  // namespace runnel::kernels

#endif
