#include "test_models.h"

#include <algorithm>
#include <random>

namespace runnel::testing {

Bytes accumulator_model() {
  OnnxWriter writer;
  writer.input("x", {-1, 3});
  writer.input("sum", {-1, 3});
  writer.input("decay", {});
  writer.node("Mul", {"sum", "decay"}, {"kept"});
  writer.node("Add", {"kept", "x"}, {"sum_out"});
  writer.node("Add", {"sum_out", "sum_out"}, {"y"});
  writer.output("y", {-1, 3});
  writer.output("sum_out", {-1, 3});
  return writer.model({{"job", "adds up"}});
}

Options accumulator_options(float decay) {
  return {.shapes = {{"x", {1, 3}}, {"sum", {1, 3}}},
          .constants = {{"decay", Tensor::scalar(decay)}},
          .state = {{"sum", "sum_out"}}};
}

Bytes lookup_model() {
  OnnxWriter writer;
  writer.input("index", {1}, DataType::int64);
  writer.weights("table", Tensor::of<float>({3}, {10, 20, 30}));
  writer.node("Gather", {"table", "index"}, {"y"});
  writer.output("y", {1});
  return writer.model();
}

Bytes dense_model(float weight) {
  constexpr int64_t size = 19;
  OnnxWriter writer;
  writer.input("x", {1, size});
  writer.weights("w", Tensor::of({size, size}, std::vector(size * size, weight)));
  writer.node("MatMul", {"x", "w"}, {"y"});
  writer.output("y", {1, size});
  return writer.model();
}

namespace {

Tensor random_weights(Shape shape, float deviation, std::mt19937& generator) {
  std::normal_distribution<float> normal(0, deviation);
  Tensor tensor(DataType::float32, std::move(shape));
  std::ranges::generate(tensor.values<float>(), [&] { return normal(generator); });
  return tensor;
}

}  // namespace

Bytes large_model(int64_t batch, int64_t units) {
  constexpr int64_t steps = 3, features = 37;
  std::mt19937 generator(units);
  OnnxWriter writer;
  const auto add_weights = [&](const std::string& name, Shape shape) {
    writer.weights(name, random_weights(std::move(shape), 0.1F, generator));
  };
  add_weights("lstm_w", {1, 4 * units, features});
  add_weights("lstm_r", {1, 4 * units, units});
  add_weights("gru_w", {1, 3 * units, units});
  add_weights("gru_r", {1, 3 * units, units});
  add_weights("dense", {units, 503});
  writer.weights("rows", Tensor::of<int64_t>({3}, {steps, batch, units}));

  writer.input("x", {steps, batch, features});
  writer.node("LSTM", {"x", "lstm_w", "lstm_r"}, {"directions"}, {{"hidden_size", units}});
  writer.node("Reshape", {"directions", "rows"}, {"sequence"});
  writer.node("GRU", {"sequence", "gru_w", "gru_r"}, {"", "last"}, {{"hidden_size", units}});
  writer.node("MatMul", {"last", "dense"}, {"y"});
  writer.output("y", {1, batch, 503});
  return writer.model();
}

Model network_model(unsigned seed) {
  constexpr int64_t hidden = 21;
  std::mt19937 generator(seed);

  OnnxWriter writer;
  const auto add_weights = [&](const std::string& name, Shape shape) {
    writer.weights(name, random_weights(std::move(shape), 0.3F, generator));
  };
  add_weights("filters", {9, 5, 3});
  add_weights("gru_w", {1, 3 * hidden, 9});
  add_weights("gru_r", {1, 3 * hidden, hidden});
  add_weights("lstm_w", {1, 4 * hidden, hidden});
  add_weights("lstm_r", {1, 4 * hidden, hidden});
  add_weights("dense", {hidden, 7});
  writer.weights("row", Tensor::of<int64_t>({3}, {1, 1, -1}));

  writer.input("x", {1, 5, 3});
  writer.node("Conv", {"x", "filters"}, {"filtered"});
  writer.node("Reshape", {"filtered", "row"}, {"features"});
  writer.node("GRU", {"features", "gru_w", "gru_r", "", "", "g"}, {"", "g_out"},
              {{"hidden_size", hidden}});
  writer.node("LSTM", {"g_out", "lstm_w", "lstm_r", "", "", "h", "c"}, {"", "h_out", "c_out"},
              {{"hidden_size", hidden}});
  writer.node("MatMul", {"h_out", "dense"}, {"scores"});
  writer.node("Softmax", {"scores"}, {"y"});
  writer.output("y", {1, 1, 7});

  Options options;
  for (const std::string name : {"g", "h", "c"}) {
    writer.input(name, {1, 1, hidden});
    writer.output(name + "_out", {1, 1, hidden});
    options.state[name] = name + "_out";
  }
  return Model::load(writer.model(), options);
}

Bytes moving_sum_model() {
  OnnxWriter writer;
  writer.input("x", {1, 1, -1});
  writer.weights("pads", Tensor::of<int64_t>({6}, {0, 0, 3, 0, 0, 1}));
  writer.weights("ones", Tensor::of({1, 1, 5}, std::vector(5, 1.0F)));
  writer.node("Pad", {"x", "pads"}, {"padded"});
  writer.node("Conv", {"padded", "ones"}, {"y"});
  writer.output("y", {1, 1, -1});
  return writer.model();
}

Bytes unknown_operator_model() {
  OnnxWriter writer;
  writer.input("x", {1});
  writer.node("Levitate", {"x"}, {"y"});
  writer.output("y", {1});
  return writer.model();
}

}  // namespace runnel::testing
