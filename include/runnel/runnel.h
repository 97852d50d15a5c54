/* Runnel's C interface: runnel::Model and runnel::Stream behind opaque handles.
 *
 * A function that returns a status checks its arguments, and writes its results only on success.
 * Strings and shapes that a handle gives out live as long as the handle. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum runnel_status {
  RUNNEL_OK = 0,
  /* A step computed an index that is outside its tensor. */
  RUNNEL_INDEX_OUT_OF_RANGE = 1,
  /* A bad model, option, input or argument. */
  RUNNEL_ERROR = 2,
  /* A valid model that needs something Runnel does not implement. */
  RUNNEL_UNSUPPORTED = 3,
  RUNNEL_OUT_OF_MEMORY = 4,
  /* The callback after a layer stopped the run. */
  RUNNEL_STOPPED = 5,
  /* A function of the caller's failed a step. */
  RUNNEL_FUNCTION_FAILED = 6
} runnel_status;

/* Numbered as ONNX numbers them. */
typedef enum runnel_type {
  RUNNEL_FLOAT32 = 1,
  RUNNEL_UINT8 = 2,
  RUNNEL_INT8 = 3,
  RUNNEL_UINT16 = 4,
  RUNNEL_INT16 = 5,
  RUNNEL_INT32 = 6,
  RUNNEL_INT64 = 7,
  RUNNEL_BOOL = 9,
  RUNNEL_FLOAT16 = 10,
  RUNNEL_FLOAT64 = 11,
  RUNNEL_UINT32 = 12,
  RUNNEL_UINT64 = 13
} runnel_type;

/* Dense row-major elements that belong to someone else. */
typedef struct runnel_tensor {
  runnel_type type;
  const int64_t* shape;
  size_t rank;
  const void* data;
} runnel_tensor;

typedef struct runnel_tensor_info {
  const char* name;
  runnel_type type;
  /* A dimension that the file leaves open is -1. */
  const int64_t* shape;
  size_t rank;
  /* False when the file does not state the rank. */
  bool has_rank;
} runnel_tensor_info;

typedef struct runnel_pair {
  const char* key;
  const char* value;
} runnel_pair;

/* One kernel call, named after the node that it comes from. */
typedef struct runnel_layer {
  const char* name;
  const char* op;
  const char* kernel;
  runnel_type type;
  const int64_t* shape;
  size_t rank;
  int64_t macs;
  size_t weight_bytes;
  size_t output_bytes;
  /* Of the intermediate tensors that are alive while it runs. */
  size_t live_bytes;
} runnel_layer;

/* What one step does and needs. */
typedef struct runnel_summary {
  const char* instruction_set;
  const runnel_layer* layers;
  size_t layer_count;
  int64_t macs;
  size_t constant_bytes;
  size_t io_bytes;
  size_t state_bytes;
  size_t scratch_bytes;
} runnel_summary;

/* How an output of a model with a stream axis follows the offline one. Join its steps and its flush
 * along `axis` and drop the first `delay` frames: the rest is the offline output. */
typedef struct runnel_timing {
  /* -1 for an output with no time axis, which after each step is the offline result so far. */
  int axis;
  int64_t delay;
  /* In each step. */
  int64_t frames;
  /* The frames that a flush gives. */
  int64_t owed;
} runnel_timing;

typedef struct runnel_options runnel_options;
/* Immutable: any number of threads may use it. */
typedef struct runnel_model runnel_model;
typedef struct runnel_results runnel_results;
/* For one thread at a time. It may outlive its model. */
typedef struct runnel_stream runnel_stream;
/* Streams that step together. It and its streams are for one thread at a time. */
typedef struct runnel_streams runnel_streams;

/* The cause of this thread's latest failure, valid until its next one. */
const char* runnel_last_error(void);
const char* runnel_version(void);
/* The best instruction set that this CPU and RUNNEL_ISA allow. */
runnel_status runnel_instruction_set(const char** name);

/* Options, as in runnel::Options. The setters copy their arguments. */
runnel_status runnel_options_create(runnel_options** options);
runnel_status runnel_options_set_shape(runnel_options* options, const char* input,
                                       const int64_t* shape, size_t rank);
runnel_status runnel_options_set_constant(runnel_options* options, const char* input,
                                          const runnel_tensor* value);
runnel_status runnel_options_set_state(runnel_options* options, const char* input,
                                       const char* output);
runnel_status runnel_options_set_stream_axis(runnel_options* options, const char* input, int axis);
runnel_status runnel_options_set_chunk(runnel_options* options, int64_t chunk);
runnel_status runnel_options_set_optimise(runnel_options* options, bool optimise);
/* True builds the kernels for this model with the system's compiler. */
runnel_status runnel_options_set_jit(runnel_options* options, bool jit);
runnel_status runnel_options_set_threads(runnel_options* options, int threads);
/* RUNNEL_FLOAT32, RUNNEL_FLOAT16 or RUNNEL_INT8. */
runnel_status runnel_options_set_weights(runnel_options* options, runnel_type weights);

/* `options` may be null. Neither it nor `bytes` is needed afterwards. */
runnel_status runnel_model_load(const char* path, const runnel_options* options,
                                runnel_model** model);
runnel_status runnel_model_load_bytes(const void* bytes, size_t size, const runnel_options* options,
                                      runnel_model** model);
/* State included, constants left out. */
runnel_status runnel_model_inputs(const runnel_model* model, const runnel_tensor_info** inputs,
                                  size_t* count);
runnel_status runnel_model_outputs(const runnel_model* model, const runnel_tensor_info** outputs,
                                   size_t* count);
/* The file's name for an axis of an input or output, or "". */
runnel_status runnel_model_dimension_name(const runnel_model* model, const char* tensor,
                                          size_t axis, const char** name);
runnel_status runnel_model_metadata(const runnel_model* model, const runnel_pair** entries,
                                    size_t* count);
/* Inputs (keys) and outputs (values) that look like state. */
runnel_status runnel_model_likely_state(const runnel_model* model, const runnel_pair** pairs,
                                        size_t* count);
/* With a stream axis. */
runnel_status runnel_model_timing(const runnel_model* model, const char* output,
                                  runnel_timing* timing);
/* One step as an ONNX file. `size` gets the count of bytes. Pass a null `buffer` to learn it. */
runnel_status runnel_model_step_onnx(const runnel_model* model, void* buffer, size_t capacity,
                                     size_t* size);
/* Stateless. `inputs` follow the order of runnel_model_inputs. */
runnel_status runnel_model_run(const runnel_model* model, const runnel_tensor* inputs, size_t count,
                               runnel_results** results);
/* In the order of runnel_model_outputs, or of runnel_stream_outputs if they are a stream's. */
runnel_status runnel_results_outputs(const runnel_results* results, const runnel_tensor** outputs,
                                     size_t* count);

runnel_status runnel_stream_create(const runnel_model* model, runnel_stream** stream);
/* The inputs and outputs that are not state. */
runnel_status runnel_stream_inputs(const runnel_stream* stream, const runnel_tensor_info** inputs,
                                   size_t* count);
runnel_status runnel_stream_outputs(const runnel_stream* stream, const runnel_tensor_info** outputs,
                                    size_t* count);
/* The stream's own buffers, which keep their addresses for its life. `size` gets the count of
 * bytes, and may be null. */
runnel_status runnel_stream_input(runnel_stream* stream, const char* name, void** data,
                                  size_t* size);
runnel_status runnel_stream_output(const runnel_stream* stream, const char* name, const void** data,
                                   size_t* size);
/* Copies a tensor in, after checking its type and shape. */
runnel_status runnel_stream_set_input(runnel_stream* stream, const char* name,
                                      const runnel_tensor* value);
/* With one thread, these two make no allocation, lock or system call. After a failed step, reset or
 * restore. */
runnel_status runnel_stream_step(runnel_stream* stream);
runnel_status runnel_stream_reset(runnel_stream* stream);
/* Steps through whole arrays from the current state, as runnel::Stream::run does. `inputs` follow
 * the order of runnel_stream_inputs. */
runnel_status runnel_stream_run(runnel_stream* stream, const runnel_tensor* inputs, size_t count,
                                runnel_results** results);
/* Ends the signal: gives the frames still owed, and resets. */
runnel_status runnel_stream_flush(runnel_stream* stream, runnel_results** results);
/* `size` gets the count of bytes. Pass a null `buffer` to learn it. */
runnel_status runnel_stream_save(const runnel_stream* stream, void* buffer, size_t capacity,
                                 size_t* size);
/* Changes nothing if `saved` is damaged or comes from another model. */
runnel_status runnel_stream_restore(runnel_stream* stream, const void* saved, size_t size);
runnel_status runnel_stream_summary(runnel_stream* stream, runnel_summary* summary);
/* Seconds per step for each of the summary's `layer_count` layers. Leaves the state as it was. */
runnel_status runnel_stream_profile(runnel_stream* stream, int steps, double* seconds,
                                    size_t layer_count);

runnel_status runnel_streams_create(const runnel_model* model, size_t count,
                                    runnel_streams** streams);
/* A new handle to one of them, which you destroy. It may outlive the group. */
runnel_status runnel_streams_get(runnel_streams* streams, size_t index, runnel_stream** stream);
/* Steps the `count` streams in `which`, or all if it is null, with no allocation. Returns the first
 * failure; the other streams still step. */
runnel_status runnel_streams_step(runnel_streams* streams, const size_t* which, size_t count);
/* How one stream's part in its latest such step ended. */
runnel_status runnel_streams_status(const runnel_streams* streams, size_t index);

/* Each accepts null. */
void runnel_options_destroy(runnel_options* options);
void runnel_model_destroy(runnel_model* model);
void runnel_results_destroy(runnel_results* results);
void runnel_stream_destroy(runnel_stream* stream);
void runnel_streams_destroy(runnel_streams* streams);

#ifdef __cplusplus
}
#endif
