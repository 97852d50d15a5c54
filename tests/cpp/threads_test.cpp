// Built with -fsanitize=thread, these show that threads share no memory that they should not.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "allocation_count.h"
#include "test_models.h"

namespace runnel::testing {
namespace {

void fill_input(Stream& stream, int seed) {
  for (float& x : stream.input("x")) x = std::sin(static_cast<float>(seed++));
}

std::vector<float> output_of(const Stream& stream) {
  return {stream.output("y").begin(), stream.output("y").end()};
}

std::vector<float> last_of_many_steps(const Model& model) {
  Stream stream = model.stream();
  for (int step = 0; step < 20; ++step) {
    fill_input(stream, step);
    EXPECT_EQ(stream.step(), Status::ok);
  }
  return output_of(stream);
}

TEST(Threads, GiveTheBitsOfOneThreadToSeveralCallers) {
  // The threads divide the first two by units, and the last by rows.
  for (const auto& [batch, units] : {std::pair(1, 301), std::pair(5, 280), std::pair(33, 45)}) {
    const Bytes file = large_model(batch, units);
    const std::vector<float> expected = last_of_many_steps(Model::load(file));
    const Model shared = Model::load(file, {.threads = 2});
    EXPECT_EQ(last_of_many_steps(shared), expected);
    const std::jthread other([&] { EXPECT_EQ(last_of_many_steps(shared), expected); });
    EXPECT_EQ(last_of_many_steps(shared), expected);
  }
}

TEST(Streams, StepAnySubsetAsIfAloneWithNoAllocation) {
  for (const int threads : {1, 2}) {
    const Model model = Model::load(large_model(1, 130), {.threads = threads});
    Streams streams = model.streams(23);
    Stream alone = model.stream();
    for (size_t i = 0; i < streams.size(); ++i) fill_input(streams.at(i), static_cast<int>(i));
    const size_t some[] = {20, 3, 4, 11, 7};

    const size_t before = allocation_count();
    const Status status = streams.step(some);
    EXPECT_EQ(allocation_count(), before);
    ASSERT_EQ(status, Status::ok);
    EXPECT_EQ(output_of(streams.at(0)), output_of(alone)) << "it was not chosen";
    fill_input(alone, 11);
    ASSERT_EQ(alone.step(), Status::ok);
    EXPECT_EQ(output_of(streams.at(11)), output_of(alone));

    ASSERT_EQ(streams.step(), Status::ok);
    fill_input(alone, 22);
    ASSERT_EQ(alone.step(), Status::ok);
    EXPECT_EQ(output_of(streams.at(22)), output_of(alone));
  }
}

TEST(Streams, OneFailureLeavesTheOthersRight) {
  Streams streams = Model::load(lookup_model()).streams(3);
  streams.at(1).input<int64_t>("index")[0] = 3;
  streams.at(2).input<int64_t>("index")[0] = 2;
  EXPECT_EQ(streams.step(), Status::index_out_of_range);
  EXPECT_EQ(streams.status(1), Status::index_out_of_range);
  EXPECT_EQ(streams.status(2), Status::ok);
  EXPECT_EQ(streams.at(2).output("y")[0], 30);
}

}  // namespace
}  // namespace runnel::testing
