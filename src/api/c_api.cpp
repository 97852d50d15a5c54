#include <algorithm>
#include <optional>
#include <variant>

#include "api/c_support.h"
#include "compiler/configured_model.h"
#include "graph/fail.h"
#include "runnel/model.h"
#include "runnel/runnel.h"

using namespace runnel;
using namespace runnel::c;

struct runnel_results {
  std::variant<Results, Tensors> elements;
  std::vector<runnel_tensor> outputs;
};

struct runnel_streams {
  std::shared_ptr<Streams> streams;
};

struct runnel_stream {
  /// Perhaps one of a group, which it then keeps alive.
  std::shared_ptr<Stream> owner;
  Stream& stream = *owner;
  std::vector<runnel_tensor_info> inputs = list_for_c(stream.inputs());
  std::vector<runnel_tensor_info> outputs = list_for_c(stream.outputs());
  // Made on demand, as most streams are never asked.
  std::optional<Summary> summary;
  std::vector<runnel_layer> layers;
};

namespace {

template <class Source>
void load(const Source& source, const runnel_options* options, runnel_model** model) {
  REQUIRED(model);
  *model = new runnel_model{Model::load(source, options ? options->options : Options{})};
}

runnel_status reported(Status status) {
  static_assert(static_cast<int>(Status::index_out_of_range) == RUNNEL_INDEX_OUT_OF_RANGE);
  return status == Status::ok ? RUNNEL_OK
                              : report(static_cast<runnel_status>(status), describe(status));
}

/// For a step that checks its arguments first.
template <class Body>
runnel_status guarded_step(Body body) {
  Status status = Status::ok;
  const runnel_status refusal = guarded([&] { status = body(); });
  return refusal == RUNNEL_OK ? reported(status) : refusal;
}

runnel_results* results_of(const Stream& stream, Tensors tensors) {
  std::vector<runnel_tensor> outputs;
  for (const TensorInfo& output : stream.outputs())
    outputs.push_back(to_c(tensors.at(output.name).view()));
  return new runnel_results{std::move(tensors), std::move(outputs)};
}

}  // namespace

const char* runnel_last_error() { return last_error; }

const char* runnel_version() { return version(); }

runnel_status runnel_instruction_set(const char** name) {
  return guarded([&] { *REQUIRED(name) = instruction_set(); });
}

runnel_status runnel_options_create(runnel_options** options) {
  return guarded([&] {
    REQUIRED(options);
    *options = new runnel_options;
  });
}

runnel_status runnel_options_set_shape(runnel_options* options, const char* input,
                                       const int64_t* shape, size_t rank) {
  return guarded([&] {
    const auto sizes = to_span(shape, rank, "shape");
    REQUIRED(options)->options.shapes[REQUIRED(input)].assign(sizes.begin(), sizes.end());
  });
}

runnel_status runnel_options_set_constant(runnel_options* options, const char* input,
                                          const runnel_tensor* value) {
  return guarded([&] {
    REQUIRED(options)->options.constants[REQUIRED(input)] = Tensor(to_view(*REQUIRED(value)));
  });
}

runnel_status runnel_options_set_state(runnel_options* options, const char* input,
                                       const char* output) {
  return guarded([&] { REQUIRED(options)->options.state[REQUIRED(input)] = REQUIRED(output); });
}

runnel_status runnel_options_set_stream_axis(runnel_options* options, const char* input, int axis) {
  return guarded([&] { REQUIRED(options)->options.stream_axis[REQUIRED(input)] = axis; });
}

runnel_status runnel_options_set_chunk(runnel_options* options, int64_t chunk) {
  return guarded([&] { REQUIRED(options)->options.chunk = chunk; });
}

runnel_status runnel_options_set_jit(runnel_options* options, bool jit) {
  return guarded([&] { REQUIRED(options)->options.jit = jit; });
}

runnel_status runnel_options_set_threads(runnel_options* options, int threads) {
  return guarded([&] { REQUIRED(options)->options.threads = threads; });
}

runnel_status runnel_options_set_weights(runnel_options* options, runnel_type weights) {
  return guarded([&] { REQUIRED(options)->options.weights = to_type(weights); });
}

runnel_status runnel_options_set_optimise(runnel_options* options, bool optimise) {
  return guarded([&] { REQUIRED(options)->options.optimise = optimise; });
}

runnel_status runnel_model_load(const char* path, const runnel_options* options,
                                runnel_model** model) {
  return guarded([&] { load(std::filesystem::path(REQUIRED(path)), options, model); });
}

runnel_status runnel_model_load_bytes(const void* bytes, size_t size, const runnel_options* options,
                                      runnel_model** model) {
  return guarded([&] { load(to_bytes(bytes, size, "bytes"), options, model); });
}

runnel_status runnel_model_inputs(const runnel_model* model, const runnel_tensor_info** inputs,
                                  size_t* count) {
  return guarded([&] { give(REQUIRED(model)->inputs, inputs, count); });
}

runnel_status runnel_model_outputs(const runnel_model* model, const runnel_tensor_info** outputs,
                                   size_t* count) {
  return guarded([&] { give(REQUIRED(model)->outputs, outputs, count); });
}

runnel_status runnel_model_dimension_name(const runnel_model* model, const char* tensor,
                                          size_t axis, const char** name) {
  return guarded([&] {
    const std::vector<TensorInfo>& inputs = REQUIRED(model)->model.inputs();
    const std::vector<TensorInfo>& outputs = model->model.outputs();
    const auto input = std::ranges::find(inputs, REQUIRED(tensor), &TensorInfo::name);
    const TensorInfo& info =
        input != inputs.end() ? *input : outputs[find_named(outputs, tensor, "output")];
    if (axis >= info.shape.size()) fail("\"{}\" has no axis {}", tensor, axis);
    *REQUIRED(name) = axis < info.dimension_names.size() ? info.dimension_names[axis].c_str() : "";
  });
}

runnel_status runnel_model_metadata(const runnel_model* model, const runnel_pair** entries,
                                    size_t* count) {
  return guarded([&] { give(REQUIRED(model)->metadata, entries, count); });
}

runnel_status runnel_model_likely_state(const runnel_model* model, const runnel_pair** pairs,
                                        size_t* count) {
  return guarded([&] { give(REQUIRED(model)->likely_state, pairs, count); });
}

runnel_status runnel_model_timing(const runnel_model* model, const char* output,
                                  runnel_timing* timing) {
  return guarded([&] {
    const std::map<std::string, Timing>& all = REQUIRED(model)->model.timing();
    const auto found = all.find(REQUIRED(output));
    if (found == all.end()) fail("\"{}\" is not an output of a model with a stream axis", output);
    const auto& [axis, delay, frames, owed] = found->second;
    *REQUIRED(timing) = {axis.value_or(-1), delay, frames, owed};
  });
}

runnel_status runnel_model_step_onnx(const runnel_model* model, void* buffer, size_t capacity,
                                     size_t* size) {
  return guarded(
      [&] { copy_out(REQUIRED(model)->model.step_onnx(), "file", buffer, capacity, size); });
}

runnel_status runnel_model_run(const runnel_model* model, const runnel_tensor* inputs, size_t count,
                               runnel_results** results) {
  return guarded([&] {
    REQUIRED(results);
    std::vector<TensorView> views;
    for (const auto& input : to_span(inputs, count, "inputs")) views.push_back(to_view(input));

    Results values = REQUIRED(model)->model.run_views(views);
    std::vector<runnel_tensor> outputs;
    for (size_t index = 0; index < model->outputs.size(); ++index) {
      outputs.push_back(to_c(values[index]));
    }
    *results = new runnel_results{std::move(values), std::move(outputs)};
  });
}

runnel_status runnel_results_outputs(const runnel_results* results, const runnel_tensor** outputs,
                                     size_t* count) {
  return guarded([&] { give(REQUIRED(results)->outputs, outputs, count); });
}

runnel_status runnel_stream_create(const runnel_model* model, runnel_stream** stream) {
  return guarded([&] {
    REQUIRED(stream);
    *stream = new runnel_stream{std::make_shared<Stream>(REQUIRED(model)->model.stream())};
  });
}

runnel_status runnel_stream_inputs(const runnel_stream* stream, const runnel_tensor_info** inputs,
                                   size_t* count) {
  return guarded([&] { give(REQUIRED(stream)->inputs, inputs, count); });
}

runnel_status runnel_stream_outputs(const runnel_stream* stream, const runnel_tensor_info** outputs,
                                    size_t* count) {
  return guarded([&] { give(REQUIRED(stream)->outputs, outputs, count); });
}

runnel_status runnel_stream_input(runnel_stream* stream, const char* name, void** data,
                                  size_t* size) {
  return guarded([&] {
    Stream& self = REQUIRED(stream)->stream;
    give_buffer(self.input_bytes(find_named(self.inputs(), REQUIRED(name), "input")), data, size);
  });
}

runnel_status runnel_stream_output(const runnel_stream* stream, const char* name, const void** data,
                                   size_t* size) {
  return guarded([&] {
    const Stream& self = REQUIRED(stream)->stream;
    give_buffer(self.output_bytes(find_named(self.outputs(), REQUIRED(name), "output")), data,
                size);
  });
}

runnel_status runnel_stream_set_input(runnel_stream* stream, const char* name,
                                      const runnel_tensor* value) {
  return guarded([&] {
    Stream& self = REQUIRED(stream)->stream;
    self.set_input(find_named(self.inputs(), REQUIRED(name), "input"), to_view(*REQUIRED(value)));
  });
}

runnel_status runnel_stream_step(runnel_stream* stream) {
  if (stream == nullptr) return report(RUNNEL_ERROR, "argument \"stream\" is NULL");
  return reported(stream->stream.step());
}

runnel_status runnel_stream_reset(runnel_stream* stream) {
  return guarded([&] { REQUIRED(stream)->stream.reset(); });
}

runnel_status runnel_stream_run(runnel_stream* stream, const runnel_tensor* inputs, size_t count,
                                runnel_results** results) {
  return guarded([&] {
    REQUIRED(results);
    Stream& self = REQUIRED(stream)->stream;
    if (count != self.inputs().size())
      fail("the stream has {} inputs, not {}", self.inputs().size(), count);
    Tensors arrays;
    for (size_t index = 0; index < count; ++index) {
      arrays[self.inputs()[index].name] = Tensor(to_view(REQUIRED(inputs)[index]));
    }
    *results = results_of(self, self.run(arrays));
  });
}

runnel_status runnel_stream_flush(runnel_stream* stream, runnel_results** results) {
  return guarded([&] {
    REQUIRED(results);
    Stream& self = REQUIRED(stream)->stream;
    *results = results_of(self, self.flush());
  });
}

runnel_status runnel_stream_save(const runnel_stream* stream, void* buffer, size_t capacity,
                                 size_t* size) {
  return guarded(
      [&] { copy_out(REQUIRED(stream)->stream.save(), "state", buffer, capacity, size); });
}

runnel_status runnel_stream_restore(runnel_stream* stream, const void* saved, size_t size) {
  return guarded([&] { REQUIRED(stream)->stream.restore(to_bytes(saved, size, "saved")); });
}

runnel_status runnel_stream_summary(runnel_stream* stream, runnel_summary* summary) {
  return guarded([&] {
    if (!REQUIRED(stream)->summary) stream->summary = stream->stream.summary();
    const Summary& all = *stream->summary;
    if (stream->layers.empty()) stream->layers = list_for_c(all.layers);
    *REQUIRED(summary) = {all.instruction_set.c_str(),
                          stream->layers.data(),
                          stream->layers.size(),
                          all.macs,
                          all.constant_bytes,
                          all.io_bytes,
                          all.state_bytes,
                          all.scratch_bytes};
  });
}

runnel_status runnel_stream_profile(runnel_stream* stream, int steps, double* seconds,
                                    size_t layer_count) {
  return guarded([&] {
    const std::vector<double> times = REQUIRED(stream)->stream.profile(steps);
    if (times.size() != layer_count) fail("there are {} layers, not {}", times.size(), layer_count);
    if (!times.empty()) std::ranges::copy(times, REQUIRED(seconds));
  });
}

runnel_status runnel_streams_create(const runnel_model* model, size_t count,
                                    runnel_streams** streams) {
  return guarded([&] {
    REQUIRED(streams);
    *streams = new runnel_streams{std::make_shared<Streams>(REQUIRED(model)->model.streams(count))};
  });
}

runnel_status runnel_streams_get(runnel_streams* streams, size_t index, runnel_stream** stream) {
  return guarded([&] {
    REQUIRED(stream);
    const std::shared_ptr<Streams>& group = REQUIRED(streams)->streams;
    *stream = new runnel_stream{{group, &group->at(index)}};
  });
}

runnel_status runnel_streams_step(runnel_streams* streams, const size_t* which, size_t count) {
  return guarded_step([&] {
    Streams& group = *REQUIRED(streams)->streams;
    return which == nullptr ? group.step() : group.step({which, count});
  });
}

runnel_status runnel_streams_status(const runnel_streams* streams, size_t index) {
  return guarded_step([&] { return REQUIRED(streams)->streams->status(index); });
}

void runnel_streams_destroy(runnel_streams* streams) { delete streams; }
void runnel_options_destroy(runnel_options* options) { delete options; }
void runnel_model_destroy(runnel_model* model) { delete model; }
void runnel_results_destroy(runnel_results* results) { delete results; }
void runnel_stream_destroy(runnel_stream* stream) { delete stream; }
