// Elements of any type, widened to int64_t, uint64_t or double.
#ifndef RUNNEL_KERNELS_NUMBER_H
#define RUNNEL_KERNELS_NUMBER_H

#include "support.h"

namespace runnel::kernels {
namespace {

template <class Wide>
constexpr bool is_real = Wide(1) / 2 != 0;

/// Calls body(Wide{}) with the wide type that holds every value of `type`.
template <class Body>
RUNNEL_INLINE auto with_wide_type(Type type, Body body) {
  if (type == Type::f32 || type == Type::f16 || type == Type::f64) return body(double{});
  if (type == Type::u64) return body(uint64_t{});
  return body(int64_t{});
}

/// IEEE 754 binary16.
struct Half {
  uint16_t bits;
};

inline double widen(Half half) {
  const int exponent = half.bits >> 10 & 31;
  const int fraction = half.bits & 1023;
  const double size = exponent == 0    ? fraction * 0x1p-24
                      : exponent != 31 ? (1024 + fraction) * 0x1p-25 * (1U << exponent)
                      : fraction == 0  ? __builtin_inf()
                                       : __builtin_nan("");
  return (half.bits & 0x8000) != 0 ? -size : size;
}

/// Rounds once, to the nearest even.
inline Half to_half(double value) {
  const auto sign = static_cast<uint16_t>(reinterpret<uint64_t>(value) >> 48 & 0x8000);
  const double size = __builtin_fabs(value);
  if (!(size < 65520)) return {static_cast<uint16_t>(sign | (is_number(size) ? 0x7c00 : 0x7e00))};
  int exponent = static_cast<int>(reinterpret<uint64_t>(size) >> 52) - 1023;
  if (exponent < -14) exponent = -14;
  const auto to_units = reinterpret<double>(static_cast<uint64_t>(1023 + 10 - exponent) << 52);
  const auto units = static_cast<int>((size * to_units + 0x1p52) - 0x1p52);
  // The leading bit of `units` lands in the exponent field, and so does a carry from rounding.
  return {static_cast<uint16_t>(sign | (((exponent + 14) << 10) + units))};
}

/// Truncates; NaN gives 0, and what 64 bits cannot hold saturates. C++ leaves those undefined.
inline uint64_t to_integer_bits(double value, bool is_unsigned) {
  if (value >= 0x1p63) {
    return !is_unsigned ? INT64_MAX : value < 0x1p64 ? static_cast<uint64_t>(value) : UINT64_MAX;
  }
  return value >= -0x1p63 ? static_cast<int64_t>(value) : is_number(value) ? INT64_MIN : 0;
}

/// Calls body(T{}) with the C++ type that stores `type`.
template <class Body>
RUNNEL_INLINE void with_stored_type(Type type, Body body) {
  switch (type) {
    case Type::f32: return body(float{});
    case Type::boolean:
    case Type::u8: return body(uint8_t{});
    case Type::i8: return body(int8_t{});
    case Type::u16: return body(uint16_t{});
    case Type::i16: return body(int16_t{});
    case Type::i32: return body(int32_t{});
    case Type::i64: return body(int64_t{});
    case Type::f16: return body(Half{});
    case Type::f64: return body(double{});
    case Type::u32: return body(uint32_t{});
    case Type::u64: return body(uint64_t{});
  }
}

template <class T>
RUNNEL_INLINE T widen(T value) {
  return value;
}

template <class Wide>
RUNNEL_INLINE Half narrow(Wide value, Half /*like*/) {
  return to_half(static_cast<double>(value));
}
template <class Wide, class T>
RUNNEL_INLINE T narrow(Wide value, T /*like*/) {
  if constexpr (is_real<Wide> && !is_real<T>) {
    return static_cast<T>(to_integer_bits(value, T(-1) > 0));
  } else {
    return static_cast<T>(value);
  }
}

template <class Wide>
RUNNEL_INLINE void load_numbers(Wide* to, Type type, const Byte* from, Index stride, Index count) {
  with_stored_type(type, [&](auto like) RUNNEL_INLINE_LAMBDA {
    for (Index i = 0; i < count; ++i) {
      to[i] = static_cast<Wide>(widen(read_aligned<decltype(like)>(from + i * stride)));
    }
  });
}

template <class Wide>
RUNNEL_INLINE void store_numbers(const Wide* from, Type type, Byte* to, Index stride, Index count) {
  if (type == Type::boolean) {
    for (Index i = 0; i < count; ++i) to[i * stride] = from[i] != 0 ? 1 : 0;
    return;
  }
  with_stored_type(type, [&](auto like) RUNNEL_INLINE_LAMBDA {
    for (Index i = 0; i < count; ++i) write_aligned(to + i * stride, narrow(from[i], like));
  });
}

/// Integers wrap, as they do in NumPy; signed overflow would be undefined.
template <class Wide>
RUNNEL_INLINE auto wrapping(Wide value) {
  if constexpr (is_real<Wide>) {
    return value;
  } else {
    return static_cast<uint64_t>(value);
  }
}

template <class Wide>
RUNNEL_INLINE Wide combine_numbers(Reduction reduction, Wide a, Wide b) {
  switch (reduction) {
    case Reduction::sum: return static_cast<Wide>(wrapping(a) + wrapping(b));
    case Reduction::product: return static_cast<Wide>(wrapping(a) * wrapping(b));
    case Reduction::max: return a > b || !is_number(a) ? a : b;
    default: return a < b || !is_number(a) ? a : b;
  }
}

/// Turns a negative index into one from the start. False if it is out of range.
RUNNEL_INLINE bool wrap_index(int64_t& index, int64_t limit) {
  if (__builtin_expect(index >= 0, 1)) return index < limit;
  return limit > 0 && (index += limit) >= 0;
}

}  // namespace
}  // namespace runnel::kernels

#endif
