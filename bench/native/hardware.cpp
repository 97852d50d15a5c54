// Prints one core's peak rates as JSON, for bench/floor.py. It is built for the CPU at hand.
#include <fmt/format.h>

#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

#include "clock.h"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace {

#if defined(__AVX512F__)
constexpr size_t vector_bytes = 64;
#elif defined(__AVX2__)
constexpr size_t vector_bytes = 32;
#else
constexpr size_t vector_bytes = 16;
#endif
using Floats = float __attribute__((vector_size(vector_bytes)));

constexpr double seconds_each = 0.3;
/// Enough independent sums to hide the latency of every unit.
constexpr int chains = 12;

/// Keeps the compiler from knowing a value or dropping it.
Floats hidden(Floats value) {
#if defined(__x86_64__)
  asm volatile("" : "+v"(value));
#else
  asm volatile("" : "+w"(value));
#endif
  return value;
}

/// How many times a second `update` can be applied.
template <class Update>
double rate_of(const Update& update) {
  constexpr int turns = 10000;
  const auto run = [&] {
    const Floats factor = hidden(Floats{});
    Floats sums[chains];
#pragma GCC unroll 12
    for (int i = 0; i < chains; ++i) sums[i] = hidden(factor);
    for (int turn = 0; turn < turns; ++turn) {
#pragma GCC unroll 12
      for (int i = 0; i < chains; ++i) sums[i] = hidden(update(sums[i], factor));
    }
  };
  return turns * chains / bench::sorted_times(run, seconds_each).front();
}

double float_macs() {
  constexpr size_t lanes = vector_bytes / sizeof(float);
  return lanes * rate_of([](Floats sum, Floats factor) { return sum * factor + factor; });
}

double byte_macs() {
#if defined(__AVX512VNNI__)
  return vector_bytes * rate_of([](Floats sum, Floats factor) {
           const __m512i bytes = _mm512_castps_si512(factor);
           return _mm512_castsi512_ps(_mm512_dpbusd_epi32(_mm512_castps_si512(sum), bytes, bytes));
         });
#else
  // Not measured: no instruction set does better than four bytes in the time of one float.
  return sizeof(float) * float_macs();
#endif
}

double bytes_read_per_second(size_t bytes) {
  const std::vector<Floats> vectors(bytes / sizeof(Floats) / chains * chains, Floats{} + 1);
  const auto read = [&] {
    for (size_t first = 0; first < vectors.size(); first += chains) {
#pragma GCC unroll 12
      for (int i = 0; i < chains; ++i) hidden(vectors[first + i]);
    }
    asm volatile("" : : : "memory");
  };
  return static_cast<double>(vectors.size() * sizeof(Floats)) /
         bench::sorted_times(read, seconds_each).front();
}

/// Linux knows which part of a split cache this core has, and sysconf does not.
std::vector<size_t> data_cache_sizes() {
  std::vector<size_t> sizes;
  for (int index = 0;; ++index) {
    const std::string folder = fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/", index);
    std::string type;
    size_t kibibytes = 0;
    if (!(std::ifstream(folder + "type") >> type && std::ifstream(folder + "size") >> kibibytes))
      return sizes;
    if (type != "Instruction") sizes.push_back(kibibytes << 10);
  }
}

}  // namespace

int main() {
  constexpr size_t past_any_cache = 512 << 20;
  std::vector<std::string> caches;
  // A quarter of a cache is more than the one before it holds, and leaves room for other cores.
  for (const size_t size : data_cache_sizes())
    caches.push_back(fmt::format("[{}, {}]", size, bytes_read_per_second(size / 4)));
  fmt::print(R"({{"float_macs": {}, "byte_macs": {}, "caches": [{}], "memory": {}}})", float_macs(),
             byte_macs(), fmt::join(caches, ", "), bytes_read_per_second(past_any_cache));
}
