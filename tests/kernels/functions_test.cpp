// Holds each function to the error bound that functions.h states, against the C library in double.
#include "kernels/functions.h"

#include <cmath>
#include <vector>

#include "check.h"

namespace {

namespace k = runnel::kernels;
using Vector = k::Vector<Isa>;

/// Every binade evenly, then the range where the fits do their work.
std::vector<float> arguments() {
  std::vector<float> values = {0, INFINITY, NAN};
  for (uint32_t bits = 0x00800000; bits < 0x7f800000; bits += 50021)
    values.push_back(k::reinterpret<float>(bits));
  for (int i = 1; i < 30000; ++i) values.push_back(static_cast<float>(i) * 3.7e-4F);
  for (size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
  return values;
}

void expect_close(const char* name, float x, float actual, double exact, double relative,
                  double absolute) {
  // Results too small to be normal may be flushed.
  const bool holds =
      std::isnan(exact) ? std::isnan(actual)
      : std::isinf(static_cast<float>(exact))
          ? actual == static_cast<float>(exact)
          : std::abs(actual - exact) <= relative * std::abs(exact) + absolute + 0x1p-126;
  expect(holds, "%s(%.9g) is %.9g, not %.9g", name, x, actual, exact);
}

void check(const char* name, Vector (*function)(Vector), double (*exact)(double), double relative,
           double absolute = 0) {
  static const std::vector<float> values = arguments();
  for (const float x : values) {
    expect_close(name, x, k::first_lane<Isa>(function(k::splat<Isa>(x))), exact(x), relative,
                 absolute);
  }
}

double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

void check_pow() {
  const float values[] = {0,    1,    -1,    2,  -2,   3,        -3,        0.5F, -0.5F,
                          1.7F, 0.3F, 1e-5F, 25, 1e9F, INFINITY, -INFINITY, NAN};
  for (const float x : values) {
    for (const float y : values) {
      const double size = std::abs(y * std::log(std::abs(x)));
      expect_close("pow", x, k::first_lane<Isa>(k::pow<Isa>(k::splat<Isa>(x), k::splat<Isa>(y))),
                   std::pow(double{x}, double{y}), 3e-7 * (1 + (size < 100 ? size : 0)), 0);
    }
  }
}

void check_all() {
#define RUNNEL_OF(...) #__VA_ARGS__, [](Vector x) { return k::__VA_ARGS__(x); }
  check(RUNNEL_OF(round<Isa>), std::nearbyint, 0);
  check(RUNNEL_OF(floor<Isa>), std::floor, 0);
  check(RUNNEL_OF(exp<Isa>), std::exp, 2e-7);
  check(RUNNEL_OF(expm1<Isa>), std::expm1, 5e-7);
  check(RUNNEL_OF(log<Isa>), std::log, 3e-7);
  check(RUNNEL_OF(tanh<Isa>), std::tanh, 5e-7);
  check(RUNNEL_OF(gate_sigmoid<Isa>), sigmoid, 0, 3e-7);
  check(RUNNEL_OF(sigmoid<Isa>), sigmoid, 3e-7);
  check(
      RUNNEL_OF(softplus<Isa>), [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); },
      6e-7);
  check(RUNNEL_OF(erf<Isa>), std::erf, 6e-7);
  check(RUNNEL_OF(sine<Isa, false>), std::sin, 0, 3e-7);
  check(RUNNEL_OF(sine<Isa, true>), std::cos, 0, 3e-7);
  check(RUNNEL_OF(atan<Isa>), std::atan, 4e-7);
  check_pow();

  for (const float x : {20.0F, 1e3F, 1e30F}) {
    const auto gate = [](float sum) {
      return k::first_lane<Isa>(k::gate_sigmoid<Isa>(k::splat<Isa>(sum)));
    };
    expect(gate(x) == 1 && gate(-x) == 0, "a gate is not saturated at %g", x);
  }
}

}  // namespace

int main() { return run_checks(check_all); }
