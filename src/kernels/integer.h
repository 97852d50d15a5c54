// Fixed-point arithmetic on int32 lanes. It is exact, so every instruction set gives the same
// bytes.
#ifndef RUNNEL_KERNELS_INTEGER_H
#define RUNNEL_KERNELS_INTEGER_H

#include "params/integer.h"
#include "tile.h"

namespace runnel::kernels {
namespace {

template <class Isa>
RUNNEL_INLINE IntVector<Isa> splat_int(int32_t x) {
  return IntVector<Isa>{} + x;
}
template <class Isa>
RUNNEL_INLINE IntVector<Isa> load_ints(const void* from) {
  return read_aligned<IntVector<Isa>>(from);
}

template <class Isa>
RUNNEL_INLINE IntVector<Isa> clamp_ints(IntVector<Isa> x, int32_t low, int32_t high) {
  const IntVector<Isa> least = splat_int<Isa>(low);
  const IntVector<Isa> most = splat_int<Isa>(high);
  x = x < least ? least : x;
  return x > most ? most : x;
}

template <class Isa>
RUNNEL_INLINE IntVector<Isa> multiply_high(IntVector<Isa> a, IntVector<Isa> b) {
  if constexpr (lanes<Isa> == 1) {
    return rounded_high_half(a, b);
  } else {
    return Isa::multiply_high(a, b);
  }
}

/// Unsigned lanes, whose arithmetic wraps round.
template <class Isa>
struct UnsignedLanes {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops a dependent size from an alias.
  typedef uint32_t Type __attribute__((vector_size(sizeof(IntVector<Isa>))));
};

template <class Isa>
RUNNEL_INLINE IntVector<Isa> multiply_low(IntVector<Isa> a, IntVector<Isa> b) {
  using Wrapping = typename UnsignedLanes<Isa>::Type;
  return reinterpret<IntVector<Isa>>(reinterpret<Wrapping>(a) * reinterpret<Wrapping>(b));
}

/// Wraps, where C++17 leaves a negative scalar undefined.
template <class Isa, class Count>
RUNNEL_INLINE IntVector<Isa> shift_left(IntVector<Isa> x, Count count) {
  if constexpr (lanes<Isa> == 1) {
    return static_cast<int32_t>(static_cast<uint32_t>(x) << count);
  } else {
    return x << count;
  }
}

/// Halves go up.
template <class Int>
RUNNEL_INLINE Int shift_right_rounding(Int x, int count) {
  return (x + (1 << count >> 1)) >> count;
}

/// multiply_high(a << left, b), where a << (left + 1) would not overflow. Some cores have a cheaper
/// product that is not doubled.
template <class Isa>
RUNNEL_INLINE IntVector<Isa> multiply_high_shifted(IntVector<Isa> a, int left, IntVector<Isa> b) {
  if constexpr (lanes<Isa> >= 8) {
    return Isa::multiply_upper(shift_left<Isa>(a, left + 1), b);
  } else {
    return multiply_high<Isa>(shift_left<Isa>(a, left), b);
  }
}

/// A Rescale for each lane, unpacked, and a number to add to its results.
template <class Isa>
struct Rescaler {
  using Int = IntVector<Isa>;
  /// The right shift is `most` and then `last`, which is 1 unless there is none.
  Int multiplier, left, most, last, addend;

  RUNNEL_INLINE static Rescaler of(Int multiplier, Int shifts, int32_t offset = 0) {
    const Int right = shifts & 255;
    const Int last = (right + 255) >> 8;
    return {multiplier, shifts >> 8, right - last, last,
            shift_left<Isa>(splat_int<Isa>(offset), last) + last};
  }
  RUNNEL_INLINE static Rescaler of(Rescale rescale, int32_t offset = 0) {
    return of(splat_int<Isa>(rescale.multiplier), splat_int<Isa>(rescale.shifts), offset);
  }
  RUNNEL_INLINE Int operator()(Int x) const {
    const Int product = multiply_high<Isa>(shift_left<Isa>(x, left), multiplier);
    return shifted(product - ((product >> 31) & last), addend);
  }
  /// The same for x >= 0. For any other, it is no more than the offset.
  RUNNEL_INLINE Int if_positive(Int x) const {
    return shifted(multiply_high<Isa>(shift_left<Isa>(x, left), multiplier), addend);
  }
  /// The exact product, with halves rounded away from zero.
  RUNNEL_INLINE Int rounded_once(Int x) const {
    const Int sign = x >> 31;
    const Int size = shift_left<Isa>((x ^ sign) - sign, left);
    // Bit 30 of the product is what the multiply rounded up by. With no shift, that is the
    // rounding.
    const Int rounding = (multiply_low<Isa>(size, multiplier) >> 30) & last;
    const Int rounded = shifted(multiply_high<Isa>(size, multiplier) - rounding, last);
    return (rounded ^ sign) - sign + (addend >> last);
  }
  RUNNEL_INLINE Int shifted(Int product, Int before_last) const {
    return ((product >> most) + before_last) >> last;
  }
};

template <class Isa>
RUNNEL_INLINE IntVector<Isa> widen_bytes(const void* from) {
  if constexpr (lanes<Isa> == 1) {
    return *static_cast<const int8_t*>(from);
  } else {
    return Isa::widen_bytes(static_cast<const int8_t*>(from));
  }
}

/// An int16 for each lane, at any even address.
template <class Isa>
struct Halves {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops a dependent size from an alias.
  typedef int16_t Type __attribute__((vector_size(2 * lanes<Isa>), aligned(2), may_alias));
};

/// i8, u8 or i16.
template <class Isa>
RUNNEL_INLINE IntVector<Isa> load_narrow(Type type, const Byte* from) {
  if (type == Type::i8) return widen_bytes<Isa>(from);
  if (type == Type::u8) return widen_bytes<Isa>(from) & 255;
  if constexpr (lanes<Isa> >= 8) {
    return convert<IntVector<Isa>>(*reinterpret_cast<const typename Halves<Isa>::Type*>(from));
  } else if constexpr (lanes<Isa> == 4) {
    return Isa::widen_shorts(reinterpret_cast<const int16_t*>(from));
  } else {
    return read_aligned<int16_t>(from);
  }
}

/// i8, u8, i16 or i32, of values that the type can hold.
template <class Isa>
RUNNEL_INLINE void store_narrow(Type type, Byte* to, IntVector<Isa> x, int count) {
  if (type == Type::i32) {
    Isa::store_first(reinterpret_cast<float*>(to), reinterpret<Vector<Isa>>(x), count);
  } else if (type == Type::i16) {
    if constexpr (lanes<Isa> >= 8) {
      using Narrow = typename Halves<Isa>::Type;
      if (count == lanes<Isa>)
        return static_cast<void>(*reinterpret_cast<Narrow*>(to) = convert<Narrow>(x));
    }
    int32_t each[lanes<Isa>];
    write(each, x);
    for (int i = 0; i < count; ++i) write_aligned(to + 2 * i, static_cast<int16_t>(each[i]));
  } else if constexpr (lanes<Isa> == 1) {
    *to = static_cast<Byte>(x);
  } else {
    Isa::store_first_bytes(to, x, count);
  }
}

/// The nearest int8 to each lane.
template <class Isa>
RUNNEL_INLINE void store_saturated(Byte* to, IntVector<Isa> x, int count) {
  if constexpr (lanes<Isa> >= 8) {
    Isa::store_saturated(to, x, count);
  } else {
    store_narrow<Isa>(Type::i8, to, clamp_ints<Isa>(x, INT8_MIN, INT8_MAX), count);
  }
}

/// sums + a * b, for lanes that each hold an int8. `b` comes from `small_factor`.
template <class Isa>
RUNNEL_INLINE IntVector<Isa> add_small_product(IntVector<Isa> sums, IntVector<Isa> a,
                                               IntVector<Isa> b) {
  if constexpr (Isa::geometry.byte_group == 1) {
    return sums + a * b;
  } else {
    using Short = typename Isa::Short;
    return Isa::add_pair_products(sums, reinterpret<Short>(a), reinterpret<Short>(b));
  }
}
template <class Isa>
RUNNEL_INLINE IntVector<Isa> small_factor(IntVector<Isa> x) {
  return Isa::geometry.byte_group == 1 ? x : x & 0xffff;
}

template <class Isa, class = void>
constexpr bool has_byte_products = false;
template <class Isa>
constexpr bool has_byte_products<Isa, decltype(void(Isa::has_byte_products))> =
    Isa::has_byte_products;

/// Each scalar counts as its value plus the geometry's byte_offset; the packer takes that back out.
template <class Isa>
struct Multiplier<Isa, int8_t> {
  using Sum = IntVector<Isa>;
  static constexpr int group = Isa::geometry.byte_group;
  static constexpr int offset = Isa::geometry.byte_offset;

  /// With no instruction for bytes, they are multiplied as two vectors of 16-bit halves.
  struct Factor {
    Sum even, odd;
  };
  RUNNEL_INLINE static Factor split(Sum bytes) {
    if constexpr (group > 1) {
      using Short = typename Isa::Short;
      if (!Isa::has_byte_products) {
        return {reinterpret<Sum>(reinterpret<Short>(bytes << 8) >> 8),
                reinterpret<Sum>(reinterpret<Short>(bytes) >> 8)};
      }
    }
    return {bytes, bytes};
  }

  static constexpr auto sign_bits = static_cast<int32_t>(0x80808080);
  RUNNEL_INLINE static Factor split_unsigned(Sum bytes) {
    return has_byte_products<Isa> ? split(bytes)
                                  : Factor{bytes & 0x00ff00ff, bytes >> 8 & 0x00ff00ff};
  }

  RUNNEL_INLINE static Factor scalar(const int8_t* from) {
    if constexpr (group == 1) {
      return split(splat_int<Isa>(*from));
    } else if constexpr (offset == 0) {
      return split(splat_int<Isa>(read<int32_t>(from)));
    } else {
      return split_unsigned(Isa::splat_xor(from, splat_int<Isa>(sign_bits)));
    }
  }
  /// From a group of inputs in each lane.
  RUNNEL_INLINE static Factor scalars(Sum groups) {
    return offset == 0 ? split(groups) : split_unsigned(groups ^ sign_bits);
  }
  RUNNEL_INLINE static Factor vector(const int8_t* from) {
    return split(group == 1 ? widen_bytes<Isa>(from) : load_ints<Isa>(from));
  }
  RUNNEL_INLINE static Sum add(Sum sum, Factor a, Factor b) {
    if constexpr (group == 1) {
      return sum + a.even * b.even;
    } else if constexpr (Isa::has_byte_products) {
      return Isa::add_byte_products(sum, a.even, b.even);
    } else {
      return add_small_product<Isa>(add_small_product<Isa>(sum, a.even, b.even), a.odd, b.odd);
    }
  }
};

/// In a table of 16.
template <class Isa>
RUNNEL_INLINE IntVector<Isa> look_up(const int32_t* table, IntVector<Isa> index) {
  if constexpr (lanes<Isa> == 1) {
    return table[index];
  } else {
    return Isa::look_up(table, index);
  }
}

/// Cubics over each half unit of tanh, with 15 fraction bits, from the constant term up. They meet
/// at the ends, and reach exactly 1 so that an open gate holds its state.
alignas(64) constexpr int32_t tanh_cubics[4][16] = {
    {0, 15143, 24956, 29660, 31589, 32329, 32606, 32708, 32746, 32760, 32765, 32767, 32768, 32768,
     32768, 32768},
    {16436, 12932, 6878, 2949, 1153, 436, 160, 61, 22, 7, 3, 2, 0, 0, 0, 0},
    {-267, -3267, -2611, -1276, -524, -206, -72, -31, -11, -2, -2, -3, 0, 0, 0, 0},
    {-1026, 148, 437, 256, 111, 47, 14, 8, 3, 0, 1, 2, 0, 0, 0, 0}};

/// To 15 fraction bits, within 5 of the last place. x has 13, less `Doublings`.
template <class Isa, int Doublings = 0>
RUNNEL_INLINE IntVector<Isa> fixed_tanh(IntVector<Isa> x) {
  using Int = IntVector<Isa>;
  constexpr int within_bits = 12 - Doublings;
  const Int largest = splat_int<Isa>((16 << within_bits) - 1);
  Int size = x < 0 ? -x : x;
  size = size < largest ? size : largest;
  const Int within = (size << (15 - within_bits)) & 0x7fff;
  const auto coefficient = [&](int power) RUNNEL_INLINE_LAMBDA {
    return look_up<Isa>(tanh_cubics[power], size >> within_bits);
  };
  Int y = coefficient(3);
  RUNNEL_UNROLL
  for (int power = 2; power >= 0; --power) {
    if constexpr (lanes<Isa> == 1) {
      y = coefficient(power) + shift_right_rounding(y * within, 15);
    } else {
      y = coefficient(power) + Isa::multiply_fraction(y, within);
    }
  }
  y &= 0xffff;
  return x < 0 ? -y : y;
}

}  // namespace
}  // namespace runnel::kernels

#endif
