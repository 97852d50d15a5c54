#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <future>

#include "test_models.h"

namespace runnel::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::vector<float> copy_of(std::span<const float> values) { return {values.begin(), values.end()}; }

/// Every output of `steps` steps on a tone.
std::vector<float> play(Stream& stream, float pitch, int steps) {
  std::vector<float> outputs;
  for (int step = 0; step < steps; ++step) {
    auto phase = static_cast<float>(step);
    for (float& sample : stream.input("x")) sample = std::sin(pitch * phase++);
    EXPECT_EQ(stream.step(), Status::ok);
    std::ranges::copy(stream.output("y"), std::back_inserter(outputs));
  }
  return outputs;
}

TEST(Stream, CarriesStateInBuffersThatDoNotMove) {
  Stream first = Model::load(accumulator_model(), accumulator_options(0.5F)).stream();
  const std::span<float> x = first.input("x");
  const std::span<const float> y = first.output("y");
  std::ranges::copy(std::vector{1.0F, 2.0F, 4.0F}, x.begin());
  ASSERT_EQ(first.step(), Status::ok);
  EXPECT_THAT(copy_of(y), ElementsAre(2, 4, 8));

  Stream moved = std::move(first);
  ASSERT_EQ(moved.step(), Status::ok);
  EXPECT_THAT(copy_of(y), ElementsAre(3, 6, 12));
  EXPECT_THAT(copy_of(x), ElementsAre(1, 2, 4));
}

TEST(Stream, RefusesABufferOfTheWrongNameOrType) {
  Stream stream = Model::load(accumulator_model(), accumulator_options(1)).stream();
  EXPECT_THAT([&] { stream.input("z"); }, ThrowsMessage<Error>(HasSubstr("\"z\"")));
  EXPECT_THAT([&] { stream.output("x"); }, ThrowsMessage<Error>(HasSubstr("\"x\"")));
  EXPECT_THAT([&] { stream.input<int32_t>("x"); }, ThrowsMessage<Error>(HasSubstr("float32")));
}

TEST(Stream, TwoThreadsOnOneModelEqualTheirSoloRuns) {
  const Model model = network_model(1);
  const auto run = [&](float pitch) {
    Stream stream = model.stream();
    return play(stream, pitch, 2000);
  };
  auto low = std::async(std::launch::async, run, 0.1F);
  auto high = std::async(std::launch::async, run, 0.7F);
  EXPECT_EQ(low.get(), run(0.1F));
  EXPECT_EQ(high.get(), run(0.7F));
  EXPECT_NE(run(0.1F), run(0.7F));
}

TEST(Stream, ARefusedRestoreChangesNothing) {
  Stream stream = network_model(1).stream();
  play(stream, 0.3F, 5);
  const std::vector<std::byte> saved = stream.save();
  EXPECT_THROW(stream.restore(network_model(2).stream().save()), Error);
  EXPECT_EQ(stream.save(), saved);
}

TEST(Stream, RecoversFromAnIndexOutOfRange) {
  Stream stream = Model::load(lookup_model()).stream();
  stream.input<int64_t>("index")[0] = int64_t{1} << 40;
  EXPECT_EQ(stream.step(), Status::index_out_of_range);
  stream.reset();
  stream.input<int64_t>("index")[0] = -1;
  ASSERT_EQ(stream.step(), Status::ok);
  EXPECT_EQ(stream.output("y")[0], 30);
}

TEST(Model, ResultsAreIndependentAndOutliveTheModel) {
  const Tensor ones = Tensor::of<float>({1, 3}, {1, 1, 1});
  const auto run = [&](const Model& model, float decay) {
    const Tensor scalar = Tensor::scalar(decay);
    return model.run_views(std::vector{ones.view(), ones.view(), scalar.view()});
  };
  auto model = std::make_unique<Model>(Model::load(accumulator_model()));
  const Results first = run(*model, 1);
  const Results second = run(*model, 3);
  model.reset();
  EXPECT_THAT(copy_of(Tensor(first[0]).values<float>()), ElementsAre(4, 4, 4));
  EXPECT_THAT(copy_of(Tensor(second[0]).values<float>()), ElementsAre(8, 8, 8));
}

}  // namespace
}  // namespace runnel::testing
