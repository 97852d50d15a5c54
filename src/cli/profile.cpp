#include "cli/profile.h"

#include <algorithm>

#include "cli/noise.h"
#include "graph/fail.h"

namespace runnel::cli {
namespace {

constexpr double microseconds_per_second = 1e6;
// The first steps meet cold caches and untouched pages.
constexpr int warm_up_steps = 3;
constexpr size_t fewest_steps = 10;
constexpr size_t most_steps = 10'000'000;

double time_step(Stream& stream) {
  const auto start = Clock::now();
  const Status status = stream.step();
  const double elapsed = microseconds_since(start);
  if (status != Status::ok) fail("{}; give real inputs with -i", describe(status));
  return elapsed;
}

}  // namespace

double microseconds_since(Clock::time_point start) {
  return std::chrono::duration<double, std::micro>(Clock::now() - start).count();
}

void fill_with_noise(Stream& stream) {
  std::mt19937 generator;
  for (size_t index = 0; index < stream.inputs().size(); ++index)
    stream.set_input(index, noise_for(stream.inputs()[index], generator).view());
}

std::vector<double> time_steps(Stream& stream, double seconds) {
  for (int step = 0; step < warm_up_steps; ++step) time_step(stream);
  std::vector<double> times;
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  while (times.size() < fewest_steps || (times.size() < most_steps && Clock::now() < deadline)) {
    times.push_back(time_step(stream));
  }
  std::ranges::sort(times);
  return times;
}

/// The median over short rounds: in a mean, one interruption would swamp the layer that it meets.
std::vector<double> time_layers(Stream& stream, size_t steps) {
  constexpr size_t most_rounds = 200;
  std::vector<std::vector<double>> rounds(std::min(steps, most_rounds));
  for (auto& round : rounds) round = stream.profile(static_cast<int>(steps / rounds.size()));
  std::vector<double> microseconds;
  for (size_t layer = 0; layer < rounds.front().size(); ++layer) {
    const auto middle = rounds.begin() + std::ssize(rounds) / 2;
    std::ranges::nth_element(rounds, middle, {}, [&](const auto& round) { return round[layer]; });
    microseconds.push_back((*middle)[layer] * microseconds_per_second);
  }
  return microseconds;
}

}  // namespace runnel::cli
