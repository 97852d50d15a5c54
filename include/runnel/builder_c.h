/* The C interface to runnel::Builder, and to the caller's own functions inside a model. It follows
 * the rules of runnel.h. The kinds of layer and their settings are in docs/builder.md. */
#pragma once

#include "runnel/runnel.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct runnel_builder runnel_builder;
typedef struct runnel_layer_spec runnel_layer_spec;

/* A matrix in compressed sparse rows, as runnel::layers::Csr. */
typedef struct runnel_csr {
  int64_t shape[2];
  const runnel_tensor *row_starts, *columns, *values;
} runnel_csr;

/* The value is the first of text, tensor, csr, sizes and layers that is not null, or else the
 * number:
 *   {"activation", .text = "relu"}, {"kernel", .tensor = &kernel}, {"strides", .number = 2} */
typedef struct runnel_setting {
  const char* name;
  const char* text;
  const runnel_tensor* tensor;
  const runnel_csr* csr;
  const int64_t* sizes;
  const runnel_layer_spec* layers;
  /* Of the sizes or the layers. */
  size_t count;
  /* Also a flag, as 0 or 1, or a runnel_type. */
  double number;
} runnel_setting;

struct runnel_layer_spec {
  const char* kind;
  const runnel_setting* settings;
  size_t setting_count;
};

/* As runnel::Wiring. Whatever is null has its default. */
typedef struct runnel_wiring {
  const char* name;
  const char* const* inputs;
  size_t input_count;
  const char* lengths;
  const char* attention;
  const char* const* initial_state;
  size_t initial_state_count;
} runnel_wiring;

/* `layout` is "keras" or "torch". */
runnel_status runnel_builder_create(const char* layout, runnel_builder** builder);
/* The shape starts with the batch, and -1 leaves a length open. */
runnel_status runnel_builder_input(runnel_builder* builder, const char* name, runnel_type type,
                                   const int64_t* shape, size_t rank);
/* Copies what it needs. With no `wiring`, the layer follows the latest one. `output`, which may be
 * null, gets the name of its output. */
runnel_status runnel_builder_add(runnel_builder* builder, const runnel_layer_spec* layer,
                                 const runnel_wiring* wiring, const char** output);
runnel_status runnel_builder_info(const runnel_builder* builder, const char* tensor,
                                  runnel_tensor_info* info);
/* `name` may be null. A model with no outputs gives those of its latest layer. */
runnel_status runnel_builder_output(runnel_builder* builder, const char* tensor, const char* name);
/* `options` may be null. */
runnel_status runnel_builder_build(const runnel_builder* builder, const runnel_options* options,
                                   runnel_model** model);
/* Accepts null. */
void runnel_builder_destroy(runnel_builder* builder);

/* The whole model as an ONNX file. `size` gets the count of bytes. Pass a null `buffer` to learn
 * it. */
runnel_status runnel_model_onnx(const runnel_model* model, void* buffer, size_t capacity,
                                size_t* size);
runnel_status runnel_model_save(const runnel_model* model, const char* path);

/* Dense row-major elements, valid during one call. Only an output's may be written. */
typedef struct runnel_array {
  /* An attribute's, or else "". */
  const char* name;
  runnel_type type;
  const int64_t* shape;
  size_t rank;
  size_t count;
  /* An attribute that is text has its bytes as RUNNEL_UINT8, with no zero after them. */
  void* data;
} runnel_array;

typedef struct runnel_call {
  const runnel_array *inputs, *outputs, *attributes;
  size_t input_count, output_count, attribute_count;
} runnel_call;

#define RUNNEL_MAX_RANK 8
typedef struct runnel_output_form {
  runnel_type type;
  int64_t shape[RUNNEL_MAX_RANK];
  size_t rank;
} runnel_output_form;

/* As runnel::UserFunction. Both callbacks return 0 on success, and may be null. */
typedef struct runnel_function {
  int (*run)(const runnel_call* call, void* context);
  /* Sets the `output_count` forms, which start as the first input's. In this call `outputs` and the
   * inputs' data are null. */
  int (*outputs)(const runnel_call* call, runnel_output_form* forms, void* context);
  /* Must outlive the model and its streams. */
  void* context;
  bool per_frame;
} runnel_function;

/* For a Lambda layer's function, or a custom operator as "domain.Operator". */
runnel_status runnel_options_set_function(runnel_options* options, const char* name,
                                          const runnel_function* function);
/* Anything but 0 from the callback stops the run, with RUNNEL_STOPPED. A null one removes it. */
runnel_status runnel_options_set_after_layer(
    runnel_options* options,
    int (*callback)(const char* name, const runnel_tensor* output, void* context), void* context);

#ifdef __cplusplus
}
#endif
