#include <gmock/gmock.h>

#include <cmath>

#include "runnel/runnel.hpp"
#include "test_models.h"

namespace runnel::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Tensors tones() {
  Tensor samples(DataType::float32, {40, 5, 3});
  float phase = 0;
  for (float& sample : samples.values<float>()) sample = std::sin(phase += 0.7f);
  return {{"x", samples}};
}

TEST(Quantize, GivesAModelThatEvaluateFindsClose) {
  const Model model = network_model(1);
  const Quantized result = quantize(model, tones());
  EXPECT_TRUE(result.float_layers.empty());
  const Evaluation found = evaluate(Model::load(result.onnx, {.state = model.likely_state()}),
                                    tones(), {.against = model});
  ASSERT_EQ(found.outputs.size(), 1);
  EXPECT_GT(found.outputs[0].snr_db, 30);
  EXPECT_EQ(found.outputs[0].snr_db, result.snr_db);
}

TEST(Quantize, NamesTheArrayThatIsEmpty) {
  const Tensors empty = {{"x", Tensor(DataType::float32, {0, 5, 3})}};
  EXPECT_THAT([&] { quantize(network_model(1), empty); },
              ThrowsMessage<Error>(HasSubstr("array \"x\" is empty")));
}

}  // namespace
}  // namespace runnel::testing
