// The fixed-point arithmetic against its definitions in 64 bits, with a different value in each
// lane.
#include "kernels/integer.h"

#include <array>
#include <cmath>
#include <random>

#include "check.h"

namespace {

namespace k = runnel::kernels;
constexpr int lanes = k::lanes<Isa>;
using Lanes = std::array<int32_t, lanes>;

std::mt19937 generator(1);

/// The ends of the range come often, since that is where instructions saturate.
int32_t draw(int32_t low, int32_t high) {
  return generator() % 4 == 0 ? (generator() % 2 == 0 ? low : high)
                              : std::uniform_int_distribution(low, high)(generator);
}

k::IntVector<Isa> vector_of(const Lanes& values) { return k::load_ints<Isa>(values.data()); }
Lanes lanes_of(k::IntVector<Isa> x) { return k::reinterpret<Lanes>(x); }

void check_rescale() {
  Lanes x, multipliers, shifts;
  for (int i = 0; i < lanes; ++i) {
    const int left = draw(0, 8);
    x[i] = draw(INT32_MIN >> left, INT32_MAX >> left) >> draw(0, 24);
    multipliers[i] = draw(1 << 30, INT32_MAX);
    shifts[i] = 256 * left + draw(0, 31);
  }
  const Lanes actual =
      lanes_of(k::Rescaler<Isa>::of(vector_of(multipliers), vector_of(shifts))(vector_of(x)));
  for (int i = 0; i < lanes; ++i) {
    const int64_t product = int64_t{x[i]} * (1 << shifts[i] / 256) * multipliers[i];
    const int64_t high = (product + (product >= 0 ? 1 << 30 : 1 - (1 << 30))) / (int64_t{1} << 31);
    const int64_t exact = std::llround(std::ldexp(static_cast<double>(high), -(shifts[i] % 256)));
    expect(actual[i] == exact, "%d rescaled by %d/%d is %d", x[i], multipliers[i], shifts[i],
           actual[i]);
  }
}

void check_byte_products() {
  using Times = k::Multiplier<Isa, int8_t>;
  std::array<int8_t, 4> a;
  std::array<int8_t, size_t{4} * lanes> b;
  for (int8_t& value : a) value = static_cast<int8_t>(draw(-128, 127));
  for (int8_t& value : b) value = static_cast<int8_t>(draw(-128, 127));
  const auto seven = k::splat_int<Isa>(7);
  const Lanes grouped =
      lanes_of(Times::add(seven, Times::scalar(a.data()), Times::vector(b.data())));
  const Lanes single = lanes_of(k::add_small_product<Isa>(
      seven, k::splat_int<Isa>(a[0]), k::small_factor<Isa>(k::widen_bytes<Isa>(b.data()))));
  for (int i = 0; i < lanes; ++i) {
    int32_t exact = 7;
    for (int j = 0; j < Times::group; ++j)
      exact += (a[j] + Times::offset) * b[i * Times::group + j];
    expect(grouped[i] == exact, "a sum of byte products is %d, not %d", grouped[i], exact);
    expect(single[i] == 7 + a[0] * b[i], "7 + %d * %d is %d", a[0], b[i], single[i]);
  }
}

void check_tanh() {
  for (int32_t first = -70000; first < 70000; ++first) {
    Lanes x;
    for (int i = 0; i < lanes; ++i) x[i] = first + i * 4099;
    const Lanes actual = lanes_of(k::fixed_tanh<Isa>(vector_of(x)));
    for (int i = 0; i < lanes; ++i) {
      expect(std::abs(actual[i] - 32768 * std::tanh(x[i] / 8192.0)) < 5 &&
                 std::abs(actual[i]) <= 32768,
             "tanh of %d is %d", x[i], actual[i]);
    }
  }
}

void check_partial_stores() {
  Lanes x;
  for (int32_t& value : x) value = draw(-128, 127);
  for (const k::Type type : {k::Type::i8, k::Type::i16, k::Type::i32}) {
    for (int count = 1; count <= lanes; ++count) {
      constexpr k::Byte untouched = 0xa5;
      alignas(4) std::array<k::Byte, 4 * lanes + 4> bytes;
      bytes.fill(untouched);
      k::store_narrow<Isa>(type, bytes.data(), vector_of(x), count);
      const Lanes stored = lanes_of(type == k::Type::i32 ? k::load_ints<Isa>(bytes.data())
                                                         : k::load_narrow<Isa>(type, bytes.data()));
      for (int i = 0; i < count; ++i)
        expect(stored[i] == x[i], "lane %d of %d was not stored", i, count);
      for (size_t i = count * k::bytes_of(type); i < bytes.size(); ++i)
        expect(bytes[i] == untouched, "%d lanes wrote byte %zu", count, i);
    }
  }
}

void check_all() {
  for (int round = 0; round < 20000; ++round) {
    check_rescale();
    check_byte_products();
  }
  check_tanh();
  check_partial_stores();
}

}  // namespace

int main() { return run_checks(check_all); }
