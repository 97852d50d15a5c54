#include <gtest/gtest.h>

#include <algorithm>
#include <cfenv>
#include <cmath>
#include <filesystem>

#include "allocation_count.h"
#include "test_models.h"

#ifdef __SSE__
#include <xmmintrin.h>
#endif

namespace runnel::testing {
namespace {

constexpr float denormal = 1e-40F;

bool denormals_work() {
  const volatile float tiny = denormal;
  return tiny * 1e30F > 0;
}

ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

TEST(RealTime, StepsAndResetsAllocateNothing) {
  const size_t before_loading = allocation_count();
  Stream stream = network_model(1).stream();
  const size_t before = allocation_count();
  ASSERT_GT(before, before_loading) << "allocations are not being counted";

  int failures = 0;
  for (int step = 0; step < 1000; ++step) {
    std::ranges::fill(stream.input("x"), std::sin(static_cast<float>(step)));
    failures += stream.step() != Status::ok;
    if (step == 500) stream.reset();
  }
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(failures, 0);
}

TEST(RealTime, AMillionStepsOfAConvertedModelAllocateNothingAndStayExact) {
  Stream stream = Model::load(moving_sum_model(), {.stream_axis = {{"x", 2}}}).stream();
  const std::span<float> x = stream.input("x");
  const std::span<const float> y = stream.output("y");
  const size_t before = allocation_count();
  constexpr int steps = 1'000'000;
  int wrong = 0;
  for (int step = 0; step < steps; ++step) {
    x[0] = static_cast<float>(step);
    wrong += stream.step() != Status::ok || (step >= 4 && y[0] != 5 * x[0] - 10);
  }
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(wrong, 0);
  EXPECT_EQ(stream.flush().at("y").values<float>()[0], 4 * steps - 10);
}

TEST(RealTime, AFailedStepAllocatesNothing) {
  Stream stream = Model::load(lookup_model()).stream();
  stream.input<int64_t>("index")[0] = 3;
  const size_t before = allocation_count();
  const Status status = stream.step();
  EXPECT_EQ(allocation_count(), before);
  EXPECT_EQ(status, Status::index_out_of_range);
}

TEST(RealTime, RunViewsAllocatesNothingForShapesThatItHasSeen) {
  const Model model = Model::load(accumulator_model());
  const Tensor rows(DataType::float32, {4, 3});
  const Tensor decay = Tensor::scalar(1.0F);
  const TensorView inputs[] = {rows.view(), rows.view(), decay.view()};
  model.run_views(inputs);
  const size_t before = allocation_count();
  for (int run = 0; run < 100; ++run) model.run_views(inputs);
  EXPECT_EQ(allocation_count(), before);
}

// With no other thread, nothing can use the CPU between steps.
TEST(RealTime, StartsNoThread) {
  const ptrdiff_t before = thread_count();
  Stream stream = network_model(1).stream();
  ASSERT_EQ(stream.step(), Status::ok);
  EXPECT_EQ(thread_count(), before);
}

// Arithmetic on denormals is what makes a step slow, so these two show that there is none.
TEST(RealTime, DenormalWeightsCountAsZero) {
  Stream stream = Model::load(dense_model(denormal)).stream();
  std::ranges::fill(stream.input("x"), 1e30F);
  ASSERT_EQ(stream.step(), Status::ok);
  for (const float y : stream.output("y")) EXPECT_EQ(y, 0.0F);
}

TEST(RealTime, AnImpulseDecaysToZeroWithoutBecomingDenormal) {
  Stream stream = Model::load(accumulator_model(), accumulator_options(0.75F)).stream();
  for (int step = 0; step < 400; ++step) {
    std::ranges::fill(stream.input("x"), step == 0 ? 1.0F : 0.0F);
    ASSERT_EQ(stream.step(), Status::ok);
    ASSERT_NE(std::fpclassify(stream.output("y")[0]), FP_SUBNORMAL) << "step " << step;
  }
  EXPECT_EQ(stream.output("y")[0], 0.0F);
}

TEST(RealTime, TheCallersFloatingPointModeIsRestored) {
  ASSERT_TRUE(denormals_work());
  const Model model = Model::load(dense_model(denormal));
  Stream stream = model.stream();
  std::fesetround(FE_UPWARD);
  EXPECT_EQ(stream.step(), Status::ok);
  stream.profile(1);
  model.run({{"x", Tensor(DataType::float32, {1, 19})}});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_TRUE(denormals_work());
}

#ifdef __SSE__
TEST(RealTime, ACallerThatFlushesDenormalsStillDoes) {
  Stream stream = network_model(1).stream();
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_ON);
  EXPECT_EQ(stream.step(), Status::ok);
  EXPECT_EQ(_MM_GET_FLUSH_ZERO_MODE(), _MM_FLUSH_ZERO_ON);
  _MM_SET_FLUSH_ZERO_MODE(_MM_FLUSH_ZERO_OFF);
}
#endif

}  // namespace
}  // namespace runnel::testing
