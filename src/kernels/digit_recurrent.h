// Float recurrent layers with int8 weights, for a CPU that multiplies bytes. Widening a weight
// costs more than its product, so the floats are narrowed instead: each row becomes 24-bit
// multiples of one step, and each of their three base-256 digits is a row of bytes. The error is
// about that of rounding the row's largest term.
#ifndef RUNNEL_KERNELS_DIGIT_RECURRENT_H
#define RUNNEL_KERNELS_DIGIT_RECURRENT_H

#include "narrow_recurrent.h"

namespace runnel::kernels {
namespace {

enum class Digit : int8_t {};

/// Where one operand must be unsigned it is the weights, so that what their offset adds to a sum
/// depends on the row alone.
template <class Isa>
struct Multiplier<Isa, Digit> : Multiplier<Isa, int8_t> {
  using Bytes = Multiplier<Isa, int8_t>;
  using typename Bytes::Factor;
  using typename Bytes::Sum;

  RUNNEL_INLINE static Factor scalar(const Digit* from) {
    return Bytes::split(splat_int<Isa>(read_aligned<int32_t>(from)));
  }
  RUNNEL_INLINE static Factor vector(const Digit* from) {
    return Bytes::scalars(load_ints<Isa>(from));
  }
  RUNNEL_INLINE static Sum add(Sum sum, Factor digits, Factor weights) {
    return Bytes::add(sum, weights, digits);
  }
};

template <class Isa>
struct DigitCells : NarrowCells<Isa, ByteWeight> {
  using Int = IntVector<Isa>;
  using Product = GateProduct<DigitCells>;
  static constexpr int digits = RecurrentDigitsParams::digits;
  static constexpr int group = Isa::geometry.byte_group;

  /// Each row of digits starts with the first value of its sums, and the step.
  enum Header { first_sum, step_size };
  static constexpr int header_words = lanes<Isa>;
  RUNNEL_INLINE static Index row_words(const Product& product) {
    return digit_row_words(product.depth, lanes<Isa>);
  }

  RUNNEL_INLINE static void split_row(const float* from, Index depth, float* to, Index stride) {
    const auto for_each_vector = [&](auto body) RUNNEL_INLINE_LAMBDA {
      Index i = 0;
      for (; i + lanes<Isa> <= depth; i += lanes<Isa>) body(i, load<Isa>(from + i));
      if (i < depth) body(i, keep_first<Isa>(load<Isa>(from + i), depth - i, splat<Isa>(0)));
    };
    // A smaller row would have a step that is flushed to zero. As integers, NaN is largest.
    Int most = reinterpret<Int>(splat<Isa>(1e-30f));
    for_each_vector([&](Index /*i*/, Vector<Isa> x) RUNNEL_INLINE_LAMBDA {
      const auto size = reinterpret<Int>(abs<Isa>(x));
      most = size > most ? size : most;
    });
    const Vector<Isa> largest = combine_lanes<Isa, Reduction::max>(reinterpret<Vector<Isa>>(most));
    // A little under what three digits of 127 come to.
    constexpr float most_steps = 0x7f7f00;
    const Vector<Isa> per_step = most_steps / largest;

    Int totals[digits] = {};
    for_each_vector([&](Index i, Vector<Isa> x) RUNNEL_INLINE_LAMBDA {
      Int rest = convert<Int>(round<Isa>(x * per_step));
      RUNNEL_UNROLL
      for (int place = 0; place < digits; ++place) {
        const Int digit = ((rest & 255) ^ 128) - 128;
        Isa::store_first_bytes(reinterpret_cast<Byte*>(to + place * stride + header_words) + i,
                               digit, lanes<Isa>);
        totals[place] += digit;
        rest = (rest >> 8) - (digit >> 8);
      }
    });
    RUNNEL_UNROLL
    for (int place = 0; place < digits; ++place) {
      const float total =
          first_lane<Isa>(combine_lanes<Isa, Reduction::sum>(convert<Vector<Isa>>(totals[place])));
      write_aligned(to + place * stride + first_sum,
                    static_cast<int32_t>(total) * -Isa::geometry.byte_offset);
    }
    // The difference makes every sum of a row that is not finite NaN.
    const float size = first_lane<Isa>(largest);
    to[step_size] = size / most_steps + (size - size);  // NOLINT(misc-redundant-expression)
  }

  RUNNEL_OUT_OF_LINE static void prepare(const Product& product) {
    const Index stride = row_words(product);
    for (Index row = 0; row < product.rows; ++row) {
      split_row(product.inputs.first + row * product.inputs.row_stride, product.depth,
                product.room + row * digits * stride, stride);
    }
  }

  template <int Rows, int Gates>
  RUNNEL_OUT_OF_LINE static void tile(const Product& product, Index row, Index unit,
                                      Vector<Isa>* results) {
    const Index stride = row_words(product);
    const float* first = product.room + row * digits * stride;
    Int sums[Rows * digits][Gates];
    for_each_sum<Rows * digits, Gates>([&](int r, int gate) RUNNEL_INLINE_LAMBDA {
      sums[r][gate] = splat_int<Isa>(read_aligned<int32_t>(first + r * stride + first_sum));
    });
    constexpr Index panel_width = Gates * lanes<Isa> * group;
    const Index depth = divide_up(product.depth, group);
    accumulate<Isa, Digit, Gates>(
        sums,
        ScalarRows<Digit>{reinterpret_cast<const Digit*>(first + header_words), stride * 4, group},
        {reinterpret_cast<const Digit*>(product.weights) + unit * depth * panel_width, panel_width,
         0},
        depth);
    for_each_sum<Rows, Gates>([&](int r, int gate) RUNNEL_INLINE_LAMBDA {
      auto steps = convert<Vector<Isa>>(sums[r * digits + digits - 1][gate]);
      RUNNEL_UNROLL
      for (int place = digits - 2; place >= 0; --place)
        steps =
            Isa::fma(steps, splat<Isa>(256), convert<Vector<Isa>>(sums[r * digits + place][gate]));
      results[r * Gates + gate] = steps * first[r * digits * stride + step_size];
    });
  }

  /// The sums of `count` rows or unit vectors.
  template <bool AreRows, int Gates>
  RUNNEL_INLINE static void multiply(const Product& product, Index row, Index unit, Index count,
                                     Vector<Isa>* sums) {
    constexpr int height = Isa::geometry.tile_rows[Gates] / digits;
    Index i = 0;
    for (; AreRows && i + height <= count; i += height)
      tile<height, Gates>(product, row + i, unit, sums + i * Gates);
    for (; i < count; ++i)
      tile<1, Gates>(product, AreRows ? row + i : row, AreRows ? unit : unit + i, sums + i * Gates);
  }
};

template <class Isa>
constexpr bool has_own_tiles<DigitCells<Isa>> = true;

template <class Isa, class Params>
Outcome recurrent_digits(const Params& p, Operands operands) {
  run_recurrent<Isa, DigitCells<Isa>>(p, operands);
  return Outcome::ok;
}

}  // namespace
}  // namespace runnel::kernels

#endif
