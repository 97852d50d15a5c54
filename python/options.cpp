#include "options.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "compiler/configured_model.h"
#include "functions.h"
#include "graph/fail.h"
#include "ports.h"

namespace runnel::python {
namespace {

std::string to_name(nb::handle value) { return expect<std::string>(value, "a name"); }
Shape to_shape(nb::handle value) { return expect<Shape>(value, "a sequence of integers"); }
int to_axis(nb::handle value) { return expect<int>(value, "an axis"); }
Tensor to_tensor(nb::handle value) { return Tensor(borrow_array(value).view); }

template <class T>
std::map<std::string, T> to_map(nb::handle mapping, T (*convert)(nb::handle)) {
  std::map<std::string, T> map;
  for (const auto& item : to_dict(mapping, "it")) {
    const std::string name = to_name(item.first);
    map[name] =
        located([&] { return fmt::format("\"{}\"", name); }, [&] { return convert(item.second); });
  }
  return map;
}

void set_option(Options& options, std::string_view name, nb::handle value) {
  if (name == "shapes") {
    options.shapes = to_map(value, to_shape);
  } else if (name == "constants") {
    options.constants = to_tensors(value);
  } else if (name == "state") {
    options.state = to_map(value, to_name);
  } else if (name == "stream_axis") {
    options.stream_axis = to_map(value, to_axis);
  } else if (name == "chunk") {
    options.chunk = expect<int64_t>(value, "a number of frames");
  } else if (name == "optimise") {
    options.optimise = expect<bool>(value, "True or False");
  } else if (name == "jit") {
    options.jit = expect<bool>(value, "True or False");
  } else if (name == "threads") {
    options.threads = expect<int>(value, "a number of threads");
  } else if (name == "weights") {
    options.weights = weights_named(to_name(value));
  } else if (name == "functions") {
    options.functions = to_map(value, to_function);
  } else if (name == "after_layer") {
    options.after_layer = to_after_layer(value);
  } else {
    fail(
        "there is no such option; the options are shapes, constants, state, stream_axis, chunk, "
        "threads, weights, optimise, jit, functions and after_layer");
  }
}

}  // namespace

Tensors to_tensors(nb::handle mapping) { return to_map(mapping, to_tensor); }

nb::dict to_keywords(const Options& options) {
  const auto& [shapes, constants, state, stream_axis, chunk, optimise, jit, threads, weights,
               functions, after_layer] = options;
  const auto as_is = [](const auto& value) { return nb::cast(value); };
  nb::dict keywords;
  keywords["shapes"] = by_name(shapes, as_is);
  keywords["constants"] =
      by_name(constants, [](const Tensor& x) { return copy_to_array(x.view()); });
  keywords["state"] = by_name(state, as_is);
  keywords["stream_axis"] = by_name(stream_axis, as_is);
  keywords["chunk"] = chunk;
  keywords["optimise"] = optimise;
  keywords["jit"] = jit;
  keywords["threads"] = threads;
  keywords["weights"] = weights == DataType::int8      ? "int8"
                        : weights == DataType::float16 ? "f16"
                                                       : "f32";
  keywords["functions"] = by_name(functions, [](const UserFunction& x) { return to_python(x); });
  keywords["after_layer"] = to_python(after_layer);
  return keywords;
}

Options to_options(const nb::dict& keywords) {
  Options options;
  for (const auto& keyword : keywords) {
    if (keyword.second.is_none()) continue;
    const std::string name = to_name(keyword.first);
    located([&] { return "option " + name; }, [&] { set_option(options, name, keyword.second); });
  }
  return options;
}

}  // namespace runnel::python
