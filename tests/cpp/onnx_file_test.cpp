#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "formats/cell_metadata.h"
#include "formats/onnx_reader.h"
#include "formats/onnx_writer.h"

namespace runnel {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

SourceModel model_with_every_attribute() {
  auto body = std::make_shared<SourceGraph>();
  body->nodes = {{.op = "Neg", .opset = 17, .inputs = {"x"}, .outputs = {"inner"}}};
  body->outputs = {{.name = "inner", .has_rank = false}};

  SourceModel model;
  model.metadata = {{"key", "value"}, {"empty", ""}};
  model.graph.inputs = {{"x", DataType::float32, {-1, -1, 3}, {"time", "", ""}},
                        {"flag", DataType::boolean, {}}};
  model.graph.outputs = {{"y", DataType::int8, {2}}};
  model.graph.initializers["w"] = Weights(Tensor::of<int64_t>({2}, {-1, 5}));
  model.graph.initializers["nothing"] = Weights(Tensor(DataType::float32, {0}));
  model.graph.nodes = {{.name = "all",
                        .op = "Custom",
                        .domain = "example",
                        .opset = 3,
                        .inputs = {"x", "", "w"},
                        .outputs = {"y"},
                        .attributes = {{"integer", int64_t{-4}},
                                       {"real", 0.5F},
                                       {"text", std::string("words")},
                                       {"tensor", Weights(Tensor::scalar(2.0F))},
                                       {"body", body},
                                       {"integers", std::vector<int64_t>{}},
                                       {"reals", std::vector<float>{1, 2}},
                                       {"texts", std::vector<std::string>{"a", ""}}}}};
  return model;
}

TEST(OnnxFile, ReadsBackWhatWasWritten) {
  const SourceModel model = model_with_every_attribute();
  const std::vector<std::byte> bytes = write_onnx(model);
  const SourceModel read = read_onnx(bytes, {});
  EXPECT_EQ(write_onnx(read), bytes);

  EXPECT_EQ(read.metadata, model.metadata);
  EXPECT_EQ(read.graph.inputs[0].shape, model.graph.inputs[0].shape);
  EXPECT_EQ(read.graph.inputs[0].dimension_names, model.graph.inputs[0].dimension_names);
  EXPECT_TRUE(read.graph.inputs[1].has_rank);
  EXPECT_EQ(read.graph.initializers.at("w").digest, model.graph.initializers.at("w").digest);
  const SourceNode& node = read.graph.nodes.at(0);
  EXPECT_EQ(node.opset, 3);
  EXPECT_EQ(node.inputs, model.graph.nodes[0].inputs);
  for (const char* name : {"integer", "real", "text", "tensor", "integers", "reals", "texts"}) {
    EXPECT_EQ(node.attributes.at(name).index(), model.graph.nodes[0].attributes.at(name).index());
  }
  EXPECT_EQ(std::get<int64_t>(node.attributes.at("integer")), -4);
  EXPECT_EQ(bodies_of(node).at(0)->nodes.at(0).opset, 17);
}

TEST(OnnxFile, RefusesACellSettingThatIsNoNumber) {
  SourceModel model = model_with_every_attribute();
  model.graph.nodes[0].attributes[std::string(onnx::cell_clip_attribute)] = std::vector<int64_t>{1};
  EXPECT_THAT([&] { write_onnx(model); }, ThrowsMessage<Error>(HasSubstr("must be a number")));
}

TEST(OnnxFile, RefusesTwoOpsetsOfOneDomain) {
  SourceModel model = model_with_every_attribute();
  model.graph.nodes.push_back({.op = "Abs", .opset = 11, .inputs = {"x"}, .outputs = {"z"}});
  EXPECT_THAT([&] { write_onnx(model); }, ThrowsMessage<Error>(HasSubstr("needs opset 11")));
}

}  // namespace
}  // namespace runnel
