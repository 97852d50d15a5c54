// DFT and STFT, by Cooley and Tukey's factoring into small dense transforms.
//
// A small transform is a matrix product, which runs far nearer the machine's peak than butterflies
// do. Signals here are [rows, parts, length]: one part if real, and two if complex.
#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

#include "ops/onnx/compose.h"

namespace runnel::onnx {
namespace {

using Complex = std::complex<double>;

/// The longest factor done as one product: its matrix is 16 KB, and stays in the first cache.
constexpr int64_t max_radix = 32;
/// Up to here, a length with no small factor is cheaper done densely than by Bluestein's method.
constexpr int64_t max_dense_length = 128;

/// What is wanted of a transform. Leaving out bins or the imaginary part saves their products.
struct Spectrum {
  int64_t bins;
  int64_t parts = 2;
  bool is_inverse = false;

  /// e^(-2 pi i turns / period), or its conjugate for an inverse.
  Complex root(int64_t turns, int64_t period) const {
    const double angle = 2 * std::numbers::pi * static_cast<double>(turns % period) / period;
    return std::polar(1.0, is_inverse ? angle : -angle);
  }
  std::vector<Complex> roots(int64_t period) const {
    std::vector<Complex> all(table_size({period}));
    for (int64_t turns = 0; turns < period; ++turns) all[turns] = root(turns, period);
    return all;
  }
};

Value transform(Value x, const Spectrum& wanted);

/// Complex numbers as a signal of one row, in the type of `like`.
Value complex_table(Value like, const std::vector<Complex>& numbers) {
  const int64_t count = std::ssize(numbers);
  std::vector<double> parts(2 * count);
  for (int64_t index = 0; index < count; ++index) {
    parts[index] = numbers[index].real();
    parts[count + index] = numbers[index].imag();
  }
  return number_table(like.graph(), like.type(), {1, 2, count}, parts);
}

/// The complex product of x and a constant. Both have their parts along axis 1.
Value rotate(Value x, Value factors) {
  if (x.dim(1) == 1) return x * factors;
  const Value real = slice(factors, 1, 0, 1), imaginary = slice(factors, 1, 1, 1);
  return x * real + reverse(x, 1) * concat({-imaginary, imaginary}, 1);
}

Value dense_transform(Value x, const Spectrum& wanted) {
  const int64_t length = x.dim(2);
  const std::vector<Complex> roots = wanted.roots(length);
  std::vector<double> matrix;
  for (int64_t from = 0; from < x.dim(1); ++from) {
    for (int64_t time = 0; time < length; ++time) {
      for (int64_t to = 0; to < wanted.parts; ++to) {
        for (int64_t bin = 0; bin < wanted.bins; ++bin) {
          const Complex root = roots[time * bin % length];
          matrix.push_back(from == to ? root.real() : to == 1 ? root.imag() : -root.imag());
        }
      }
    }
  }
  const Value weights =
      number_table(x.graph(), x.type(), {x.dim(1) * length, wanted.parts * wanted.bins}, matrix);
  return split_axis(matmul(merge_axes(x, 1, 3), weights), 1, wanted.parts, wanted.bins);
}

/// With time = coarse * rest + fine and bin = low + radix * high, transforms coarse into low,
/// rotates by the twiddle factors, then transforms fine into high.
Value factored_transform(Value x, int64_t radix, const Spectrum& wanted) {
  const int64_t rows = x.dim(0), length = x.dim(2), rest = length / radix;
  const Value columns = merge_axes(move_axis(split_axis(x, 2, radix, rest), 3, 1), 0, 2);
  const Value first = dense_transform(columns, {radix, 2, wanted.is_inverse});

  const std::vector<Complex> roots = wanted.roots(length);
  std::vector<Complex> twiddles;
  for (int64_t fine = 0; fine < rest; ++fine) {
    for (int64_t low = 0; low < radix; ++low) twiddles.push_back(roots[fine * low]);
  }
  const Value rotated = rotate(move_axis(split_axis(first, 0, rows, rest), 2, 1),
                               split_axis(complex_table(x, twiddles), 2, rest, radix));

  const Value second = transform(merge_axes(move_axis(rotated, 3, 1), 0, 2),
                                 {divide_up(wanted.bins, radix), wanted.parts, wanted.is_inverse});
  const Value ordered = merge_axes(move_axis(split_axis(second, 0, rows, radix), 1, 3), 2, 4);
  return slice(ordered, 2, 0, wanted.bins);
}

/// Bluestein: time * bin = (time^2 + bin^2 - (bin - time)^2) / 2 makes the transform a convolution
/// with a chirp, which transforms of any convenient length can do.
Value chirp_transform(Value x, const Spectrum& wanted) {
  const int64_t length = x.dim(2);
  const int64_t size = table_size({static_cast<int64_t>(std::bit_ceil<uint64_t>(2 * length - 1))});
  std::vector<Complex> chirp(length), filter(size);
  for (int64_t time = 0; time < length; ++time) {
    chirp[time] = wanted.root(time * time, 2 * length);
    filter[time] = filter[(size - time) % size] =
        std::conj(chirp[time]) / static_cast<double>(size);
  }
  const Value factors = complex_table(x, chirp);
  const Value spectrum = transform(pad(rotate(x, factors), 2, 0, size - length), {size});
  const Value filtered = rotate(spectrum, transform(complex_table(x, filter), {size}));
  const Value convolved = transform(filtered, {wanted.bins, 2, true});
  return slice(rotate(convolved, slice(factors, 2, 0, wanted.bins)), 1, 0, wanted.parts);
}

/// The factor that splits a length most evenly, or 1 if it has no small one.
int64_t best_radix(int64_t length) {
  int64_t best = 1;
  for (int64_t radix = 2; radix <= max_radix; ++radix) {
    if (length % radix == 0 && radix + length / radix <= best + length / best) best = radix;
  }
  return best;
}

Value transform(Value x, const Spectrum& wanted) {
  const int64_t length = x.dim(2);
  if (length <= max_radix) return dense_transform(x, wanted);
  if (const int64_t radix = best_radix(length); radix > 1) {
    return factored_transform(x, radix, wanted);
  }
  return length <= max_dense_length ? dense_transform(x, wanted) : chirp_transform(x, wanted);
}

/// From [others..., parts, length] to [others..., bins, parts].
Value transform_last_axis(Value x, const Spectrum& wanted) {
  const int others = x.rank() - 2;
  Shape shape = x.shape();
  shape[others] = wanted.bins;
  shape[others + 1] = wanted.parts;
  return reshape(transpose(transform(merge_axes(x, 0, others), wanted), {0, 2, 1}), shape);
}

void check_signal(const Call& call, int64_t parts, int64_t length) {
  if (parts != 1 && parts != 2) {
    fail("input \"{}\" has shape {}, but its last axis must be 1 (real) or 2 (complex)",
         call.input_name(0), to_string(call.input(0).shape()));
  }
  if (length < 1 || length > INT32_MAX) fail("a transform of length {} is impossible", length);
}

/// Cuts the last axis short, or extends it with zeros.
Value with_length(Value x, int64_t length) { return pad(x, x.rank() - 1, 0, length - x.dim(-1)); }

/// A real signal is the real part of the transform of half its spectrum, with every bin that has a
/// mirror image counted twice.
Value real_inverse(Value half, int64_t length) {
  const int64_t bins = length / 2 + 1;
  std::vector<double> weights(table_size({bins}), 2.0 / length);
  weights.front() /= 2;
  if (length % 2 == 0) weights.back() /= 2;
  const Value weighted =
      with_length(half, bins) * number_table(half.graph(), half.type(), {bins}, weights);
  return transform_last_axis(with_length(weighted, length), {length, 1, true});
}

Operands dft(const Call& call) {
  const int last = call.input_of_rank(0, 2).rank() - 1;
  const int64_t given_axis = call.has_input(2) ? call.constant_integer(2)
                                               : call.integer("axis", call.opset() < 20 ? 1 : -2);
  const int axis = resolve_axis(given_axis, last + 1);
  if (axis == last) fail("axis {} holds the real and imaginary parts", given_axis);
  const Value x = move_axis(call.floating_input(0), axis, last);

  const bool is_inverse = call.flag("inverse"), is_onesided = call.flag("onesided");
  const int64_t natural = is_inverse && is_onesided ? 2 * (x.dim(-1) - 1) : x.dim(-1);
  const int64_t length = call.has_input(1) ? call.constant_integer(1) : natural;
  check_signal(call, x.dim(-2), length);
  Value y;
  if (is_inverse && is_onesided) {
    y = real_inverse(x, length);
  } else {
    const Value signal = with_length(is_inverse ? x * (1.0 / length) : x, length);
    y = transform_last_axis(signal, {is_onesided ? length / 2 + 1 : length, 2, is_inverse});
  }
  return {move_axis(y, last - 1, axis)};
}

Operands stft(const Call& call) {
  call.input_of_rank(0, 2, 3);
  Value signal = call.floating_input(0);
  // PyTorch leaves out the axis of parts.
  if (signal.rank() == 2) signal = unsqueeze(signal, 2);
  const int64_t hop = call.constant_integer(1);
  const int64_t length = call.has_input(3)   ? call.constant_integer(3)
                         : call.has_input(2) ? call.input(2).size()
                                             : signal.dim(1);
  check_signal(call, signal.dim(2), length);
  if (hop < 1 || hop > INT32_MAX) fail("a frame step of {} is impossible", hop);

  Value frames = unfold(signal, 1, {length, hop});
  if (call.has_input(2)) frames = frames * vector_input(call, 2, length, "samples in a frame");
  return {transform_last_axis(frames, {call.flag("onesided", true) ? length / 2 + 1 : length})};
}

constexpr Operator fourier_table[] = {
    {"DFT", dft, 3, "axis inverse onesided", "O(n log n) at every length."},
    {"STFT", stft, 4, "onesided", "O(n log n) at every length."},
};

}  // namespace

Family fourier_family() { return {"Fourier transforms", fourier_table}; }

}  // namespace runnel::onnx
