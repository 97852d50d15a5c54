#include "runnel/builder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/builder/by_name.h"
#include "arrays.h"
#include "bindings.h"
#include "functions.h"
#include "options.h"

namespace runnel::python {
namespace {

struct PythonBuilder : Builder {
  using Builder::Builder;
  Keeper keeper;
};

struct Symbol {
  Symbol(nb::handle owner, TensorInfo tensor) : builder(owner), info(std::move(tensor)) {
    keeper.keep(builder);
  }
  Held builder;
  TensorInfo info;
  Keeper keeper;
};

struct PythonLayer {
  layers::Any layer;
  std::string name;
  Keeper keeper;
};

std::string to_optional_name(nb::handle name) {
  return name.is_none() ? "" : expect<std::string>(name, "a name");
}

/// One item, or each of a list or tuple.
nb::list as_list(nb::handle value) {
  if (nb::isinstance<nb::list>(value) || nb::isinstance<nb::tuple>(value)) return nb::list(value);
  return nb::list(value.is_none() ? nb::tuple() : nb::make_tuple(value));
}

/// None is an open length.
Shape to_open_shape(nb::handle sizes) {
  Shape shape;
  for (const nb::handle size : as_list(sizes))
    shape.push_back(size.is_none() ? -1 : expect<int64_t>(size, "a length or None"));
  return shape;
}

layers::Csr to_csr(nb::handle given) {
  // Any of SciPy's formats. This way round it adds up repeated elements, and in a copy.
  const nb::object matrix =
      nb::hasattr(given, "tocoo") ? given.attr("tocoo")().attr("tocsr")() : nb::borrow(given);
  const auto part = [&](const char* name) { return Tensor(borrow_array(matrix.attr(name)).view); };
  return {to_open_shape(matrix.attr("shape")), part("indptr"), part("indices"), part("data")};
}

builder::Setting to_setting(std::string_view name, nb::handle value) {
  if (nb::isinstance<nb::str>(value) && name != "output_type") return to_optional_name(value);
  if (name == "output_type") return Tensor::scalar(static_cast<int64_t>(to_data_type(value)));
  if (name == "output_shape") {
    const Shape shape = to_open_shape(value);
    return Tensor::of({std::ssize(shape)}, shape);
  }
  if (nb::hasattr(value, "tocoo") || nb::hasattr(value, "indptr")) return to_csr(value);
  const nb::list items = as_list(value);
  if (items.size() == 0 || !nb::isinstance<PythonLayer>(items[0])) {
    // A PyTorch parameter gives up its elements only when it is detached.
    return Tensor(
        borrow_array(nb::hasattr(value, "detach") ? value.attr("detach")() : nb::borrow(value))
            .view);
  }
  std::vector<layers::Any> parts;
  for (const nb::handle item : items) {
    if (!nb::isinstance<PythonLayer>(item)) fail("expected a layer, not {}", class_name(item));
    parts.push_back(nb::cast<const PythonLayer&>(item).layer);
  }
  return parts;
}

void make_layer(PythonLayer* self, const std::string& kind, nb::handle name,
                const nb::kwargs& settings) {
  layers::Any layer = builder::layer_of_kind(kind);
  Keeper keeper;
  for (const auto& [key, value] : settings) {
    if (value.is_none()) continue;
    const std::string setting = to_optional_name(key);
    const auto place = [&] { return fmt::format("{} of {}", setting, kind); };
    const nb::handle given = value;
    if (auto* lambda = std::get_if<layers::Lambda>(&layer); lambda != nullptr && setting == "run") {
      const UserFunction function = located(place, [&] { return to_function(given); });
      if (function.outputs || function.per_frame)
        fail("{} takes a plain function; give the layer its output_shape and per_frame", place());
      lambda->run = function.run;
      keeper.keep(keeper_of(UserFunction{lambda->run}));
    } else {
      builder::set(layer, setting, located(place, [&] { return to_setting(setting, given); }));
    }
  }
  new (self) PythonLayer{std::move(layer), to_optional_name(name), keeper};
}

const Symbol& to_symbol(nb::handle value) {
  if (!nb::isinstance<Symbol>(value))
    fail("expected the output of a builder's input or layer, not {}", class_name(value));
  return nb::cast<const Symbol&>(value);
}

std::vector<std::string> names_in(nb::handle builder, nb::handle symbols) {
  std::vector<std::string> names;
  for (const nb::handle item : as_list(symbols)) {
    const Symbol& symbol = to_symbol(item);
    if (!symbol.builder.get().is(builder))
      fail("\"{}\" belongs to another builder", symbol.info.name);
    names.push_back(symbol.info.name);
  }
  return names;
}

std::string name_in(nb::handle builder, nb::handle symbol) {
  return symbol.is_none() ? "" : names_in(builder, nb::make_tuple(symbol))[0];
}

/// A symbol, or a tuple of several.
nb::object latest_of(nb::handle self) {
  const auto& builder = nb::cast<const PythonBuilder&>(self);
  nb::list symbols;
  for (const std::string& name : builder.latest()) symbols.append(Symbol(self, builder.info(name)));
  return symbols.size() == 1 ? nb::object(symbols[0]) : nb::tuple(symbols);
}

nb::object add_input(nb::handle self, nb::handle name, nb::handle shape, nb::handle batch_size,
                     nb::handle dtype) {
  Shape whole = to_open_shape(shape);
  whole.insert(whole.begin(), to_open_shape(nb::make_tuple(batch_size))[0]);
  nb::cast<PythonBuilder&>(self).input(to_optional_name(name), whole, to_data_type(dtype));
  return latest_of(self);
}

nb::object add_layer(nb::handle self, nb::handle layer, nb::handle inputs, nb::handle lengths,
                     nb::handle attention, nb::handle initial_state) {
  if (!nb::isinstance<PythonLayer>(layer))
    fail("expected a layer, not {}", nb::repr(layer).c_str());
  const auto& [spec, name, keeper] = nb::cast<const PythonLayer&>(layer);
  auto& builder = nb::cast<PythonBuilder&>(self);
  builder.keeper.keep(keeper);
  builder.add(spec, {name, names_in(self, inputs), name_in(self, lengths), name_in(self, attention),
                     names_in(self, initial_state)});
  return latest_of(self);
}

nb::object apply(nb::handle layer, nb::handle inputs, nb::handle lengths, nb::handle attention,
                 nb::handle initial_state) {
  const nb::list symbols = as_list(inputs);
  if (symbols.size() == 0) fail("a layer needs an input");
  return add_layer(to_symbol(symbols[0]).builder.get(), layer, inputs, lengths, attention,
                   initial_state);
}

}  // namespace

void bind_builder(nb::module_& module) {
  const auto optional = [](const char* name) { return nb::arg(name) = nb::none(); };
  const auto from_info = [](const char* field) {
    return [field](const Symbol& self) { return nb::object(nb::cast(self.info).attr(field)); };
  };
  nb::class_<Symbol>(module, "Symbol", "The output of a builder's input or layer.",
                     collectable<Symbol>())
      .def_prop_ro("name", from_info("name"))
      .def_prop_ro("dtype", from_info("dtype"))
      .def_prop_ro("shape", from_info("shape"))
      .def("__repr__", [](const Symbol& self) {
        return to_text(fmt::format("<Symbol {}: {} {}>", self.info.name, name_of(self.info.type),
                                   to_string(self.info.shape)));
      });

  nb::class_<PythonLayer>(module, "BaseLayer", "What the classes of runnel.layers derive from.",
                          collectable<PythonLayer>())
      .def("__init__", make_layer, nb::arg("kind"), nb::arg("name").none(), nb::arg("settings"))
      .def("__call__", apply, nb::arg("inputs").none(), nb::kw_only(), optional("lengths"),
           optional("attention"), optional("initial_state"),
           "Adds the layer to the builder of its inputs, and returns its output.");

  nb::class_<PythonBuilder>(module, "Builder", "Makes a model layer by layer.",
                            collectable<PythonBuilder>())
      .def(
          "__init__",
          [](PythonBuilder* self, nb::handle layout) {
            new (self) PythonBuilder(layout_named(to_optional_name(layout)));
          },
          nb::arg("layout") = "keras")
      .def("input", add_input, nb::arg("name").none(), nb::arg("shape").none(), nb::kw_only(),
           nb::arg("batch_size").none() = 1, nb::arg("dtype") = "float32",
           "The shape is without the batch. None leaves a length open.")
      .def("add", add_layer, nb::arg("layer").none(), optional("inputs"), nb::kw_only(),
           optional("lengths"), optional("attention"), optional("initial_state"),
           "Adds a layer, by default after the latest one.")
      .def(
          "output",
          [](nb::handle self, nb::handle symbol, nb::handle name) {
            nb::cast<PythonBuilder&>(self).output(name_in(self, symbol), to_optional_name(name));
          },
          nb::arg("symbol"), optional("name"),
          "Makes it an output. A model with none gives those of its latest layer.")
      // This keeps the GIL, which is what stops another thread from adding a layer meanwhile.
      .def(
          "build",
          [](const PythonBuilder& self, const nb::kwargs& options) {
            return to_python(self.build(to_options(options)));
          },
          "A model, with the options of runnel.load.");
}

}  // namespace runnel::python
