#include <algorithm>
#include <array>

#include "api/builder/by_name.h"
#include "api/c_support.h"
#include "plan/user_call.h"
#include "runnel/builder.h"
#include "runnel/builder_c.h"

using namespace runnel;
using namespace runnel::c;

struct runnel_builder {
  Builder builder;
};

namespace {

static_assert(RUNNEL_MAX_RANK == max_rank);
static_assert(static_cast<int>(Status::stopped) == RUNNEL_STOPPED &&
              static_cast<int>(Status::function_failed) == RUNNEL_FUNCTION_FAILED);

/// A Bidirectional holds a Stack, which holds a cell, which holds an Activation.
constexpr int max_nesting = 3;

layers::Any to_layer(const runnel_layer_spec& spec, int depth = 0);

builder::Setting to_setting(const runnel_setting& setting, int depth) {
  if (setting.text != nullptr) return setting.text;
  if (setting.tensor != nullptr) return Tensor(to_view(*setting.tensor));
  if (const runnel_csr* csr = setting.csr) {
    const auto part = [](const runnel_tensor* tensor, const char* name) {
      return Tensor(to_view(*required(tensor, name)));
    };
    return layers::Csr{{csr->shape[0], csr->shape[1]},
                       part(csr->row_starts, "row_starts"),
                       part(csr->columns, "columns"),
                       part(csr->values, "values")};
  }
  if (setting.sizes != nullptr) {
    const auto count = static_cast<int64_t>(setting.count);
    return Tensor({DataType::int64, {&count, 1}, setting.sizes});
  }
  if (setting.layers == nullptr) return Tensor::scalar(setting.number);
  std::vector<layers::Any> parts;
  for (const runnel_layer_spec& part : std::span(setting.layers, setting.count))
    parts.push_back(to_layer(part, depth + 1));
  return parts;
}

layers::Any to_layer(const runnel_layer_spec& spec, int depth) {
  if (depth > max_nesting) fail("its layers are nested more than {} deep", max_nesting);
  layers::Any layer = builder::layer_of_kind(required(spec.kind, "kind"));
  for (const runnel_setting& setting : to_span(spec.settings, spec.setting_count, "settings"))
    builder::set(layer, required(setting.name, "name"), to_setting(setting, depth));
  return layer;
}

std::string or_empty(const char* text) { return text != nullptr ? text : ""; }

std::vector<std::string> to_names(const char* const* names, size_t count, const char* argument) {
  std::vector<std::string> list;
  for (const char* name : to_span(names, count, argument))
    list.emplace_back(required(name, argument));
  return list;
}

Wiring to_wiring(const runnel_wiring& given) {
  return {or_empty(given.name), to_names(given.inputs, given.input_count, "inputs"),
          or_empty(given.lengths), or_empty(given.attention),
          to_names(given.initial_state, given.initial_state_count, "initial_state")};
}

runnel_array to_array(const char* name, TensorView view) {
  return {name,
          to_c(view.type),
          view.shape.data(),
          view.shape.size(),
          static_cast<size_t>(element_count(view.shape)),
          const_cast<void*>(view.data)};
}
runnel_array to_array(TensorView input) { return to_array("", input); }
runnel_array to_array(OutputView output) {
  return to_array("", {output.type, output.shape, output.data});
}
runnel_array to_array(const TensorInfo& input) { return to_array("", {input.type, input.shape}); }
runnel_array to_array(const FunctionAttribute& each) {
  return to_array(each.name.c_str(), each.value.view());
}

/// On the stack, so that a step allocates nothing.
template <class Item>
auto to_arrays(std::span<const Item> items) {
  std::array<runnel_array, max_call_arguments> arrays;
  std::ranges::transform(items, arrays.begin(), [](const Item& item) { return to_array(item); });
  return arrays;
}

UserFunction to_function(runnel_function given) {
  UserFunction function{.per_frame = given.per_frame};
  if (given.run != nullptr) {
    function.run = [given](const FunctionCall& call) {
      const auto inputs = to_arrays(call.inputs), outputs = to_arrays(call.outputs),
                 attributes = to_arrays(call.attributes);
      const runnel_call for_c = {inputs.data(),      outputs.data(),      attributes.data(),
                                 call.inputs.size(), call.outputs.size(), call.attributes.size()};
      if (const int result = given.run(&for_c, given.context)) fail("it returned {}", result);
    };
  }
  if (given.outputs == nullptr) return function;
  function.outputs = [given](auto input_infos, auto node_attributes,
                             std::span<TensorInfo> outputs) {
    const auto inputs = to_arrays(input_infos), attributes = to_arrays(node_attributes);
    const runnel_call for_c = {inputs.data(),      nullptr,        attributes.data(),
                               input_infos.size(), outputs.size(), node_attributes.size()};
    runnel_output_form first = {inputs[0].type, {}, std::min<size_t>(inputs[0].rank, max_rank)};
    std::copy_n(inputs[0].shape, first.rank, first.shape);
    std::vector forms(outputs.size(), first);
    if (const int result = given.outputs(&for_c, forms.data(), given.context))
      fail("its outputs callback returned {}", result);
    std::ranges::transform(forms, outputs.begin(), [](const runnel_output_form& form) {
      if (form.rank > max_rank) fail("an output has more than {} axes", max_rank);
      return TensorInfo{"", to_type(form.type), {form.shape, form.shape + form.rank}};
    });
  };
  return function;
}

}  // namespace

runnel_status runnel_builder_create(const char* layout, runnel_builder** builder) {
  return guarded([&] {
    REQUIRED(builder);
    *builder = new runnel_builder{Builder(layout_named(REQUIRED(layout)))};
  });
}

runnel_status runnel_builder_input(runnel_builder* builder, const char* name, runnel_type type,
                                   const int64_t* shape, size_t rank) {
  return guarded([&] {
    const auto sizes = to_span(shape, rank, "shape");
    REQUIRED(builder)->builder.input(REQUIRED(name), {sizes.begin(), sizes.end()}, to_type(type));
  });
}

runnel_status runnel_builder_add(runnel_builder* builder, const runnel_layer_spec* layer,
                                 const runnel_wiring* wiring, const char** output) {
  return guarded([&] {
    Builder& self = REQUIRED(builder)->builder;
    const std::string name =
        self.add(to_layer(*REQUIRED(layer)), wiring != nullptr ? to_wiring(*wiring) : Wiring{});
    if (output != nullptr) *output = self.info(name).name.c_str();
  });
}

runnel_status runnel_builder_info(const runnel_builder* builder, const char* tensor,
                                  runnel_tensor_info* info) {
  return guarded(
      [&] { *REQUIRED(info) = to_c(REQUIRED(builder)->builder.info(REQUIRED(tensor))); });
}

runnel_status runnel_builder_output(runnel_builder* builder, const char* tensor, const char* name) {
  return guarded([&] { REQUIRED(builder)->builder.output(REQUIRED(tensor), or_empty(name)); });
}

runnel_status runnel_builder_build(const runnel_builder* builder, const runnel_options* options,
                                   runnel_model** model) {
  return guarded([&] {
    REQUIRED(model);
    *model = new runnel_model{
        REQUIRED(builder)->builder.build(options != nullptr ? options->options : Options{})};
  });
}

void runnel_builder_destroy(runnel_builder* builder) { delete builder; }

runnel_status runnel_model_onnx(const runnel_model* model, void* buffer, size_t capacity,
                                size_t* size) {
  return guarded([&] { copy_out(REQUIRED(model)->model.onnx(), "file", buffer, capacity, size); });
}

runnel_status runnel_model_save(const runnel_model* model, const char* path) {
  return guarded([&] { REQUIRED(model)->model.save(REQUIRED(path)); });
}

runnel_status runnel_options_set_function(runnel_options* options, const char* name,
                                          const runnel_function* function) {
  return guarded([&] {
    REQUIRED(options)->options.functions[REQUIRED(name)] = to_function(*REQUIRED(function));
  });
}

runnel_status runnel_options_set_after_layer(
    runnel_options* options,
    int (*callback)(const char* name, const runnel_tensor* output, void* context), void* context) {
  return guarded([&] {
    REQUIRED(options)->options.after_layer = nullptr;
    if (callback == nullptr) return;
    options->options.after_layer = [=](const std::string& name, TensorView output) {
      const runnel_tensor tensor = to_c(output);
      return callback(name.c_str(), &tensor, context) == 0;
    };
  });
}
