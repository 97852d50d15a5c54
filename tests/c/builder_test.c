/* Uses every function of builder_c.h. The argument is a file to write. */
#include <runnel/builder_c.h>

#include "check.h"

static int scale(const runnel_call* call, void* factor) {
  const float* x = call->inputs[0].data;
  float* y = call->outputs[0].data;
  for (size_t i = 0; i < call->outputs[0].count; ++i) y[i] = x[i] * *(float*)factor;
  return *(float*)factor < 0 ? 7 : 0;
}

/* Takes the place of the model's Relu, and keeps only its first element. */
static int first_only(const runnel_call* call, void* context) {
  (void)context;
  *(float*)call->outputs[0].data = *(const float*)call->inputs[0].data;
  return 0;
}
static int first_only_outputs(const runnel_call* call, runnel_output_form* forms, void* context) {
  (void)context;
  forms[0].shape[call->inputs[0].rank - 1] = 1;
  return 0;
}

static int stop_at(const char* name, const runnel_tensor* output, void* last) {
  return strcmp(name, last) == 0 && output->rank == 2;
}

/* A sum over time in each direction, plus the largest input, and then scaled. */
static runnel_builder* make_builder(void) {
  static const int64_t shape[] = {1, 3, 1}, square[] = {1, 1}, pads[] = {0, 1};
  static const float one = 1;
  const runnel_tensor unit = {RUNNEL_FLOAT32, square, 2, &one};
  const runnel_setting of_cell[] = {{"kernel", .tensor = &unit},
                                    {"recurrent_kernel", .tensor = &unit},
                                    {"activation", .text = "linear"}};
  const runnel_layer_spec cell = {"SimpleRNN", of_cell, 3};
  const runnel_setting of_both[] = {{"forward", .layers = &cell, .count = 1},
                                    {"backward", .layers = &cell, .count = 1},
                                    {"merge", .text = "sum"}};
  const runnel_setting of_padding = {"padding", .sizes = pads, .count = 2};
  const runnel_setting relu = {"activation", .text = "relu"}, wrong = {"axis", .number = 0.5};
  const char* parts[2];
  runnel_builder* builder = nullptr;
  runnel_tensor_info info;

  REFUSED(runnel_builder_create("caffe", &builder), "keras and torch");
  OK(runnel_builder_create("keras", &builder));
  OK(runnel_builder_input(builder, "x", RUNNEL_FLOAT32, shape, 3));
  OK(runnel_builder_add(builder, &(runnel_layer_spec){"Bidirectional", of_both, 3}, nullptr,
                        nullptr));
  OK(runnel_builder_add(builder, &(runnel_layer_spec){"ZeroPadding", &of_padding, 1}, nullptr,
                        &parts[0]));
  OK(runnel_builder_add(builder, &(runnel_layer_spec){"GlobalMaxPool"},
                        &(runnel_wiring){.inputs = &(const char*){"x"}, .input_count = 1},
                        &parts[1]));
  SAME(parts[1], "global_max_pool");
  OK(runnel_builder_add(builder, &(runnel_layer_spec){"Add", &relu, 1},
                        &(runnel_wiring){"total", parts, 2}, nullptr));
  OK(runnel_builder_add(builder, &(runnel_layer_spec){"Lambda"}, &(runnel_wiring){"scale"},
                        nullptr));
  OK(runnel_builder_output(builder, "scale", "y"));
  OK(runnel_builder_info(builder, "y", &info));
  CHECK(info.rank == 2 && info.shape[1] == 2);

  REFUSED(runnel_builder_add(builder, &(runnel_layer_spec){"Dens"}, nullptr, nullptr), "Dense");
  REFUSED(runnel_builder_add(builder, &(runnel_layer_spec){"Dense"}, nullptr, nullptr),
          "no kernel");
  REFUSED(runnel_builder_add(builder, &(runnel_layer_spec){"Softmax", &wrong, 1}, nullptr, nullptr),
          "0.5");
  REFUSED(
      runnel_builder_add(builder, &(runnel_layer_spec){"Softmax", nullptr, 1}, nullptr, nullptr),
      "NULL");
  return builder;
}

/* Steps the model once, and destroys it. */
static runnel_status step(runnel_model* model, float* y, size_t bytes) {
  static const float x[] = {1, 4, 2};
  runnel_stream* stream = nullptr;
  void* input = nullptr;
  const void* output = nullptr;
  size_t size = 0;
  OK(runnel_stream_create(model, &stream));
  OK(runnel_stream_input(stream, "x", &input, nullptr));
  OK(runnel_stream_output(stream, "y", &output, &size));
  CHECK(size == bytes);
  memcpy(input, x, sizeof x);
  const runnel_status status = runnel_stream_step(stream);
  memcpy(y, output, bytes);
  runnel_stream_destroy(stream);
  runnel_model_destroy(model);
  return status;
}

static void check_sparse_kernel(void) {
  static const int64_t shape[] = {1, 3}, two[] = {2}, three[] = {3};
  static const int32_t starts[] = {0, 2, 3}, columns[] = {2, 0, 1};
  static const float values[] = {10, 100, 5};
  const runnel_csr csr = {{2, 3},
                          &(runnel_tensor){RUNNEL_INT32, three, 1, starts},
                          &(runnel_tensor){RUNNEL_INT32, three, 1, columns},
                          &(runnel_tensor){RUNNEL_FLOAT32, three, 1, values}};
  runnel_csr short_of_values = csr;
  short_of_values.values = &(runnel_tensor){RUNNEL_FLOAT32, two, 1, values};
  runnel_setting kernel = {"kernel", .csr = &short_of_values};
  const runnel_layer_spec dense = {"Dense", &kernel, 1};
  runnel_builder* builder = nullptr;
  runnel_model* model = nullptr;
  float y[2];
  OK(runnel_builder_create("torch", &builder));
  OK(runnel_builder_input(builder, "x", RUNNEL_FLOAT32, shape, 2));
  REFUSED(runnel_builder_add(builder, &dense, nullptr, nullptr), "row starts");
  kernel.csr = &csr;
  OK(runnel_builder_add(builder, &dense, &(runnel_wiring){"y"}, nullptr));
  OK(runnel_builder_build(builder, nullptr, &model));
  OK(step(model, y, sizeof y));
  CHECK(y[0] == 120 && y[1] == 20);
  runnel_builder_destroy(builder);
}

int main(int count, char** arguments) {
  runnel_builder* builder = make_builder();
  runnel_options* options = nullptr;
  runnel_model* model = nullptr;
  float factor = 10, y[2];
  size_t size = 0;
  CHECK(count == 2);

  FAILS(runnel_builder_build(builder, nullptr, &model), RUNNEL_UNSUPPORTED, "\"scale\"");
  OK(runnel_options_create(&options));
  OK(runnel_options_set_function(options, "scale", &(runnel_function){scale, nullptr, &factor}));
  OK(runnel_builder_build(builder, options, &model));
  OK(runnel_model_onnx(model, nullptr, 0, &size));
  CHECK(size > 0);
  OK(runnel_model_save(model, arguments[1]));
  OK(step(model, y, sizeof y));
  CHECK(y[0] == 180 && y[1] == 40);

  factor = -1;
  OK(runnel_builder_build(builder, options, &model));
  FAILS(step(model, y, sizeof y), RUNNEL_FUNCTION_FAILED, "returned 7");

  OK(runnel_options_set_after_layer(options, stop_at, "total"));
  OK(runnel_builder_build(builder, options, &model));
  FAILS(step(model, y, sizeof y), RUNNEL_STOPPED, "stopped");
  OK(runnel_options_set_after_layer(options, nullptr, nullptr));

  factor = 2;
  OK(runnel_options_set_function(options, "Relu",
                                 &(runnel_function){first_only, first_only_outputs}));
  OK(runnel_model_load(arguments[1], options, &model));
  OK(step(model, y, sizeof y[0]));
  CHECK(y[0] == 36);

  check_sparse_kernel();
  runnel_options_destroy(options);
  runnel_builder_destroy(builder);
  return 0;
}
