#include "runnel/builder.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>

#include "allocation_count.h"

namespace runnel {
namespace {

using namespace layers;  // NOLINT(google-build-using-namespace): as a user would.
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Tensor floats(Shape shape, const std::vector<float>& values) {
  return Tensor::of(std::move(shape), values);
}

void square(const FunctionCall& call) {
  std::ranges::transform(call.input(), call.output().begin(), [](float x) { return x * x; });
}

/// A dense layer, a Lambda, and a cell that sums what it is given.
Builder summed_squares(UserFunction::Run function = square) {
  Builder builder;
  builder.input("x", {1, 1, 2});
  builder.add(Dense{floats({2, 1}, {1, 10})});
  builder.add(Lambda{std::move(function)});
  builder.add(
      Recurrent{
          .recurrent_kernel = floats({1, 1}, {1}), .activation = {"linear"}, .stateful = true},
      {"sum"});
  return builder;
}

TEST(Builder, MergesBranches) {
  Builder builder(Layout::torch);
  const std::string x = builder.input("x", {-1, 2});
  const std::string y =
      builder.add(Dense{floats({2, 2}, {1, 2, 3, 4}), floats({2}, {0, -20}), {"relu"}});
  builder.output(builder.add(Merge{Merge::Kind::subtract}, {.inputs = {y, x}}), "y");
  EXPECT_THAT(builder.info("y").shape, ElementsAre(-1, 2));
  const Tensor result = builder.build().run({{"x", floats({1, 2}, {1, 2})}}).at("y");
  EXPECT_THAT(result.values<float>(), ElementsAre(4, -2));
  EXPECT_THAT([&] { builder.add(Flatten{}, {.inputs = {"z"}}); },
              ThrowsMessage<Error>(
                  HasSubstr("layer \"flatten\" (Flatten): there is no input or layer \"z\"")));
}

TEST(Builder, StepsWithAFunctionAndACallbackAllocateNothing) {
  float squared = 0;
  const auto note = [&](const std::string& name, TensorView output) {
    if (name == "lambda") squared = *static_cast<const float*>(output.data);
    return true;
  };
  Stream stream = summed_squares().build({.after_layer = note}).stream();
  std::ranges::copy(std::array{1.0f, 0.1f}, stream.input("x").begin());
  const size_t before = testing::allocation_count();
  for (int step = 0; step < 100; ++step) ASSERT_EQ(stream.step(), Status::ok);
  EXPECT_EQ(testing::allocation_count(), before);
  EXPECT_THAT(squared, FloatNear(4, 1e-5));
  EXPECT_THAT(stream.output("sum"), ElementsAre(FloatNear(400, 1e-3)));
}

TEST(Builder, AStepReportsAStopOrAFailure) {
  const Model stopping = summed_squares().build({.after_layer = [](auto&, auto) { return false; }});
  EXPECT_EQ(stopping.stream().step(), Status::stopped);
  EXPECT_THROW(stopping.run({{"x", floats({1, 1, 2}, {1, 2})}}), Stopped);

  const Status status = summed_squares([](const FunctionCall& call) { call.input<int32_t>(); })
                            .build()
                            .stream()
                            .step();
  EXPECT_EQ(status, Status::function_failed);
  EXPECT_STREQ(describe(status), "function \"lambda\" failed: input 0 is float32, not int32");
}

}  // namespace
}  // namespace runnel
