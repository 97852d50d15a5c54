#include <algorithm>
#include <cstring>
#include <new>
#include <optional>
#include <variant>

#include "compiler/configured_model.h"
#include "graph/fail.h"
#include "runnel/model.h"
#include "runnel/runnel.h"

using namespace runnel;

namespace {

// A failed step points `last_error` at a literal, so that it too allocates nothing.
thread_local const char* last_error = "";
thread_local std::string last_message;

runnel_status report(runnel_status status, const char* literal) noexcept {
  last_error = literal;
  return status;
}

template <class Body>
runnel_status guarded(Body body) noexcept {
  try {
    try {
      body();
      return RUNNEL_OK;
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::exception& error) {
      last_message = error.what();
      const bool is_unsupported = dynamic_cast<const UnsupportedError*>(&error) != nullptr;
      return report(is_unsupported ? RUNNEL_UNSUPPORTED : RUNNEL_ERROR, last_message.c_str());
    }
  } catch (const std::bad_alloc&) {
    return report(RUNNEL_OUT_OF_MEMORY, "out of memory");
  }
}

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) fail("argument \"{}\" is NULL", name);
  return pointer;
}

#define REQUIRED(argument) required(argument, #argument)

template <class T>
std::span<const T> to_span(const T* data, size_t size, const char* name) {
  return {size == 0 ? data : required(data, name), size};
}

std::span<const std::byte> to_bytes(const void* data, size_t size, const char* name) {
  return to_span(static_cast<const std::byte*>(data), size, name);
}

DataType to_type(int type) {
  constexpr int onnx_string = 8;
  if (type < RUNNEL_FLOAT32 || type > RUNNEL_UINT64 || type == onnx_string) {
    fail("{} is not a runnel_type", type);
  }
  return static_cast<DataType>(type);
}

TensorView to_view(const runnel_tensor& tensor) {
  const DataType type = to_type(tensor.type);
  const auto shape = to_span(tensor.shape, tensor.rank, "shape");
  if (element_count(shape) > 0) required(tensor.data, "data");
  return {type, shape, tensor.data};
}

runnel_type to_c(DataType type) { return static_cast<runnel_type>(type); }

runnel_tensor_info to_c(const TensorInfo& info) {
  return {info.name.c_str(), to_c(info.type), info.shape.data(), info.shape.size(), info.has_rank};
}

runnel_tensor to_c(TensorView view) {
  return {to_c(view.type), view.shape.data(), view.shape.size(), view.data};
}

runnel_pair to_c(const std::pair<const std::string, std::string>& pair) {
  return {pair.first.c_str(), pair.second.c_str()};
}

runnel_layer to_c(const Layer& layer) {
  return {layer.name.c_str(), layer.op.c_str(),   layer.kernel.c_str(),
          to_c(layer.type),   layer.shape.data(), layer.shape.size(),
          layer.macs,         layer.weight_bytes, layer.output_bytes};
}

/// The result points into `items`.
template <class Items>
auto list_for_c(const Items& items) {
  std::vector<decltype(to_c(*items.begin()))> list;
  list.reserve(items.size());
  for (const auto& item : items) list.push_back(to_c(item));
  return list;
}

template <class T>
void give(const std::vector<T>& list, const T** items, size_t* count) {
  required(items, "list");
  *REQUIRED(count) = list.size();
  *items = list.data();
}

template <class Pointer, class Bytes>
void give_buffer(Bytes bytes, Pointer* data, size_t* size) {
  *REQUIRED(data) = bytes.data();
  if (size != nullptr) *size = bytes.size();
}

/// With a null `buffer`, gives only the size.
void copy_out(std::span<const std::byte> bytes, const char* what, void* buffer, size_t capacity,
              size_t* size) {
  REQUIRED(size);
  if (buffer != nullptr) {
    if (capacity < bytes.size())
      fail("the {} needs {} bytes, not {}", what, bytes.size(), capacity);
    std::memcpy(buffer, bytes.data(), bytes.size());
  }
  *size = bytes.size();
}

}  // namespace

struct runnel_options {
  Options options;
};

struct runnel_model {
  Model model;
  std::map<std::string, std::string> state_pairs = model.likely_state();
  std::vector<runnel_tensor_info> inputs = list_for_c(model.inputs());
  std::vector<runnel_tensor_info> outputs = list_for_c(model.outputs());
  std::vector<runnel_pair> metadata = list_for_c(model.metadata());
  std::vector<runnel_pair> likely_state = list_for_c(state_pairs);
};

struct runnel_results {
  std::variant<Results, Tensors> elements;
  std::vector<runnel_tensor> outputs;
};

struct runnel_stream {
  Stream stream;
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
    *stream = new runnel_stream{REQUIRED(model)->model.stream()};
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
  const Status status = stream->stream.step();
  static_assert(static_cast<int>(Status::index_out_of_range) == RUNNEL_INDEX_OUT_OF_RANGE);
  return status == Status::ok ? RUNNEL_OK
                              : report(static_cast<runnel_status>(status), describe(status));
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

void runnel_options_destroy(runnel_options* options) { delete options; }
void runnel_model_destroy(runnel_model* model) { delete model; }
void runnel_results_destroy(runnel_results* results) { delete results; }
void runnel_stream_destroy(runnel_stream* stream) { delete stream; }
