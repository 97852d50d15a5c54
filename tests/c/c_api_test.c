/* Uses every function of runnel.h. The argument is the folder that write_test_models filled. */
#include <runnel/runnel.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"

static const char* folder;

static const int64_t row_shape[] = {1, 3};
static const float row_values[] = {1, 2, 4};
static const float half = 0.5F;
static const runnel_tensor row = {RUNNEL_FLOAT32, row_shape, 2, row_values};
static const runnel_tensor decay = {RUNNEL_FLOAT32, nullptr, 0, &half};

static const char* path_of(const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s.onnx", folder, name);
  return path;
}

static runnel_stream* open_stream(const char* name, const runnel_options* options) {
  runnel_model* model = nullptr;
  runnel_stream* stream = nullptr;
  OK(runnel_model_load(path_of(name), options, &model));
  OK(runnel_stream_create(model, &stream));
  runnel_model_destroy(model);
  return stream;
}

static runnel_stream* open_accumulator(bool optimise) {
  runnel_options* options = nullptr;
  OK(runnel_options_create(&options));
  OK(runnel_options_set_shape(options, "x", row_shape, 2));
  OK(runnel_options_set_shape(options, "sum", row_shape, 2));
  OK(runnel_options_set_constant(options, "decay", &decay));
  OK(runnel_options_set_state(options, "sum", "sum_out"));
  OK(runnel_options_set_optimise(options, optimise));
  OK(runnel_options_set_jit(options, false));
  runnel_stream* stream = open_stream("accumulator", options);
  runnel_options_destroy(options);
  OK(runnel_stream_set_input(stream, "x", &row));
  return stream;
}

/* The first element of y. */
static float step(runnel_stream* stream) {
  const void* y = nullptr;
  OK(runnel_stream_step(stream));
  OK(runnel_stream_output(stream, "y", &y, nullptr));
  return *(const float*)y;
}

static void describes_a_model_loaded_from_bytes(void) {
  char bytes[4096];
  FILE* file = fopen(path_of("accumulator"), "rb");
  CHECK(file != nullptr);
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  fclose(file);
  runnel_model* model = nullptr;
  OK(runnel_model_load_bytes(bytes, size, nullptr, &model));
  memset(bytes, 0, size);

  const runnel_tensor_info* infos = nullptr;
  const runnel_pair* pairs = nullptr;
  size_t count = 0;
  OK(runnel_model_inputs(model, &infos, &count));
  CHECK(count == 3 && infos[0].type == RUNNEL_FLOAT32 && infos[0].has_rank && infos[0].rank == 2);
  const char* dimension = nullptr;
  OK(runnel_model_dimension_name(model, "x", 0, &dimension));
  SAME(dimension, "open");
  OK(runnel_model_dimension_name(model, "y", 1, &dimension));
  SAME(dimension, "");
  CHECK(runnel_model_dimension_name(model, "x", 2, &dimension) == RUNNEL_ERROR);
  CHECK(infos[0].shape[0] == -1 && infos[0].shape[1] == 3);
  SAME(infos[2].name, "decay");
  OK(runnel_model_outputs(model, &infos, &count));
  CHECK(count == 2);
  SAME(infos[1].name, "sum_out");
  OK(runnel_model_metadata(model, &pairs, &count));
  CHECK(count == 1);
  SAME(pairs[0].value, "adds up");
  OK(runnel_model_likely_state(model, &pairs, &count));
  CHECK(count >= 1);
  SAME(pairs[0].key, "sum");
  SAME(pairs[0].value, "sum_out");
  runnel_model_destroy(model);
}

static void runs_without_state(void) {
  runnel_model* model = nullptr;
  runnel_results* results = nullptr;
  runnel_tensor inputs[] = {row, row, decay};
  OK(runnel_model_load(path_of("accumulator"), nullptr, &model));
  OK(runnel_model_run(model, inputs, 3, &results));

  const runnel_tensor* outputs = nullptr;
  size_t count = 0;
  OK(runnel_results_outputs(results, &outputs, &count));
  CHECK(count == 2 && outputs[0].rank == 2 && outputs[0].shape[0] == 1);
  CHECK(((const float*)outputs[0].data)[2] == 12 && ((const float*)outputs[1].data)[2] == 6);
  runnel_results_destroy(results);

  REFUSED(runnel_model_run(model, inputs, 2, &results), "3 inputs");
  inputs[0].type = RUNNEL_INT32;
  REFUSED(runnel_model_run(model, inputs, 3, &results), "int32");
  inputs[0].type = (runnel_type)8;
  REFUSED(runnel_model_run(model, inputs, 3, &results), "runnel_type");
  inputs[0] = row;
  inputs[0].data = nullptr;
  REFUSED(runnel_model_run(model, inputs, 3, &results), "data");
  runnel_model_destroy(model);
}

static void streams_saves_and_resets(void) {
  runnel_stream* stream = open_accumulator(true);
  const runnel_tensor_info* infos = nullptr;
  size_t count = 0;
  OK(runnel_stream_inputs(stream, &infos, &count));
  CHECK(count == 1 && infos[0].shape[0] == 1);
  OK(runnel_stream_outputs(stream, &infos, &count));
  CHECK(count == 1);
  CHECK(step(stream) == 2);

  char saved[1024];
  size_t size = 0;
  OK(runnel_stream_save(stream, nullptr, 0, &size));
  REFUSED(runnel_stream_save(stream, saved, size - 1, &size), "bytes");
  OK(runnel_stream_save(stream, saved, sizeof saved, &size));
  CHECK(step(stream) == 3);
  OK(runnel_stream_reset(stream));
  OK(runnel_stream_set_input(stream, "x", &row));
  CHECK(step(stream) == 2);
  CHECK(step(stream) == 3);
  OK(runnel_stream_restore(stream, saved, size));
  CHECK(step(stream) == 3);
  CHECK(runnel_stream_restore(stream, saved, size - 1) == RUNNEL_ERROR);
  REFUSED(runnel_stream_set_input(stream, "x", &decay), "[1, 3]");
  runnel_stream_destroy(stream);
}

static void summarises_and_profiles(void) {
  runnel_stream* stream = open_accumulator(false);
  runnel_summary summary;
  const char* instruction_set = nullptr;
  OK(runnel_stream_summary(stream, &summary));
  OK(runnel_instruction_set(&instruction_set));
  SAME(summary.instruction_set, instruction_set);
  SAME(summary.layers[0].op, "Mul");
  CHECK(summary.layers[0].live_bytes <= summary.scratch_bytes);
  CHECK(summary.state_bytes >= sizeof row_values);

  double seconds[8] = {-1};
  CHECK(summary.layer_count >= 3 && summary.layer_count <= 8);
  REFUSED(runnel_stream_profile(stream, 10, seconds, 1), "layers");
  OK(runnel_stream_profile(stream, 10, seconds, summary.layer_count));
  CHECK(seconds[0] >= 0 && step(stream) == 2);
  runnel_stream_destroy(stream);
}

static void reports_an_index_out_of_range(void) {
  runnel_stream* stream = open_stream("lookup", nullptr);
  void* index = nullptr;
  size_t size = 0;
  REFUSED(runnel_stream_input(stream, "indices", &index, &size), "indices");
  OK(runnel_stream_input(stream, "index", &index, &size));
  CHECK(size == sizeof(int64_t));
  *(int64_t*)index = 1;
  CHECK(step(stream) == 20);
  *(int64_t*)index = 3;
  FAILS(runnel_stream_step(stream), RUNNEL_INDEX_OUT_OF_RANGE, "range");
  runnel_stream_destroy(stream);
}

static bool are_frames(const runnel_results* results, const float* expected, int64_t length) {
  const runnel_tensor* outputs = nullptr;
  size_t count = 0;
  OK(runnel_results_outputs(results, &outputs, &count));
  return count == 1 && outputs[0].shape[2] == length &&
         memcmp(outputs[0].data, expected, (size_t)length * sizeof(float)) == 0;
}

static void streams_an_offline_model(void) {
  runnel_options* options = nullptr;
  runnel_model* model = nullptr;
  OK(runnel_options_create(&options));
  OK(runnel_options_set_stream_axis(options, "x", 2));
  OK(runnel_options_set_chunk(options, 2));
  OK(runnel_model_load(path_of("moving_sum"), options, &model));
  runnel_timing timing;
  OK(runnel_model_timing(model, "y", &timing));
  CHECK(timing.axis == 2 && timing.delay == 1 && timing.frames == 2 && timing.owed == 1);
  REFUSED(runnel_model_timing(model, "z", &timing), "\"z\"");

  char file[8192];
  size_t size = 0;
  runnel_model* saved = nullptr;
  OK(runnel_model_step_onnx(model, file, sizeof file, &size));
  OK(runnel_model_load_bytes(file, size, nullptr, &saved));

  const int64_t shape[] = {1, 1, 4};
  const float signal[] = {1, 2, 4, 8}, sums[] = {1, 3, 7, 15};
  const runnel_tensor x = {RUNNEL_FLOAT32, shape, 3, signal};
  runnel_stream* stream = open_stream("moving_sum", options);
  runnel_results *joined = nullptr, *owed = nullptr;
  REFUSED(runnel_stream_run(stream, &x, 2, &joined), "1 inputs");
  OK(runnel_stream_run(stream, &x, 1, &joined));
  OK(runnel_stream_flush(stream, &owed));
  CHECK(are_frames(joined, sums, 4) && are_frames(owed, &sums[3], 1));
  runnel_results_destroy(joined);
  runnel_results_destroy(owed);
  runnel_stream_destroy(stream);
  runnel_model_destroy(saved);
  runnel_model_destroy(model);
  runnel_options_destroy(options);
}

static void steps_streams_together(void) {
  runnel_options* options = nullptr;
  runnel_model* model = nullptr;
  runnel_streams* streams = nullptr;
  runnel_stream *good = nullptr, *bad = nullptr;
  OK(runnel_options_create(&options));
  OK(runnel_options_set_threads(options, 2));
  OK(runnel_options_set_weights(options, RUNNEL_FLOAT16));
  OK(runnel_model_load(path_of("lookup"), options, &model));
  OK(runnel_streams_create(model, 3, &streams));
  OK(runnel_streams_get(streams, 2, &good));
  OK(runnel_streams_get(streams, 0, &bad));
  REFUSED(runnel_streams_get(streams, 3, &bad), "no stream 3");

  void* index = nullptr;
  OK(runnel_stream_input(good, "index", &index, nullptr));
  *(int64_t*)index = 1;
  OK(runnel_stream_input(bad, "index", &index, nullptr));
  *(int64_t*)index = 9;
  const size_t which[] = {2, 1, 1};
  OK(runnel_streams_step(streams, which, 2));
  REFUSED(runnel_streams_step(streams, which, 3), "twice");
  CHECK(runnel_streams_step(streams, nullptr, 0) == RUNNEL_INDEX_OUT_OF_RANGE);
  CHECK(runnel_streams_status(streams, 0) == RUNNEL_INDEX_OUT_OF_RANGE);
  OK(runnel_streams_status(streams, 2));
  runnel_streams_destroy(streams);

  const void* y = nullptr;
  OK(runnel_stream_output(good, "y", &y, nullptr));
  CHECK(*(const float*)y == 20);
  runnel_stream_destroy(good);
  runnel_stream_destroy(bad);
  runnel_model_destroy(model);
  runnel_options_destroy(options);
}

static void refuses_bad_models_and_null(void) {
  runnel_model* model = nullptr;
  REFUSED(runnel_model_load(path_of("absent"), nullptr, &model), "absent.onnx");
  FAILS(runnel_model_load(path_of("unknown_operator"), nullptr, &model), RUNNEL_UNSUPPORTED,
        "Levitate");
  REFUSED(runnel_model_load(nullptr, nullptr, &model), "path");
  REFUSED(runnel_model_load(path_of("lookup"), nullptr, nullptr), "model");
  REFUSED(runnel_stream_step(nullptr), "stream");
  CHECK(model == nullptr);
  runnel_model_destroy(nullptr);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  folder = argv[1];
  CHECK(strchr(runnel_version(), '.') != nullptr);
  describes_a_model_loaded_from_bytes();
  runs_without_state();
  streams_saves_and_resets();
  summarises_and_profiles();
  reports_an_index_out_of_range();
  streams_an_offline_model();
  steps_streams_together();
  refuses_bad_models_and_null();
  return EXIT_SUCCESS;
}
