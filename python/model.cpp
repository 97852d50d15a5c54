#include "runnel/model.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "buffer.h"
#include "compiler/configured_model.h"
#include "functions.h"
#include "graph/fail.h"
#include "options.h"
#include "pickle.h"
#include "ports.h"
#include "text.h"

namespace runnel::python {
namespace {

class PythonModel {
 public:
  explicit PythonModel(Model model)
      : keeper(keeper_of(model.configured().options())),
        model_(std::move(model)),
        inputs_(model_.inputs()),
        outputs_(model_.outputs()) {}

  const Model& model() const { return model_; }

  nb::dict run(nb::handle inputs) const {
    const nb::dict given = inputs_.checked(inputs);
    std::vector<nb::object> owners(inputs_.size());
    std::vector<TensorView> views(inputs_.size());
    for (size_t index = 0; index < inputs_.size(); ++index) {
      BorrowedArray array = inputs_.read(given, index);
      owners[index] = std::move(array.owner);
      views[index] = array.view;
    }
    const Results results = without_gil([&] { return model_.run_views(views); });
    nb::dict outputs;
    for (size_t index = 0; index < outputs_.size(); ++index) {
      outputs_.write(outputs, index, results[index]);
    }
    return outputs;
  }

  Keeper keeper;

 private:
  Model model_;
  Ports inputs_;
  Ports outputs_;
};

PythonModel load(nb::handle source, const nb::kwargs& keywords) {
  return PythonModel(to_model(source, keywords));
}

}  // namespace

nb::object to_python(Model model) { return nb::cast(PythonModel(std::move(model))); }

Model to_model(nb::handle source, const nb::dict& keywords) {
  if (nb::isinstance<PythonModel>(source)) {
    if (keywords.size() > 0)
      fail("a loaded model takes no options, but got {}", nb::repr(keywords.keys()).c_str());
    return nb::cast<const PythonModel&>(source).model();
  }
  const Options options = to_options(keywords);
  if (PyObject_CheckBuffer(source.ptr()) != 0) {
    const Buffer buffer(source, "a model");
    return without_gil([&] { return Model::load(buffer.bytes(), options); });
  }
  std::filesystem::path path;
  if (!nb::try_cast(source, path)) fail("a model is a path or bytes, not {}", class_name(source));
  return without_gil([&] { return Model::load(path, options); });
}

void bind_model(nb::module_& module) {
  using Self = const PythonModel&;
  nb::class_<PythonModel>(module, "Model", "A loaded network. Any number of threads may use it.",
                          collectable<PythonModel>())
      .def_prop_ro("inputs", [](Self self) { return self.model().inputs(); })
      .def_prop_ro("outputs", [](Self self) { return self.model().outputs(); })
      .def_prop_ro("metadata", [](Self self) { return by_name(self.model().metadata(), to_text); })
      .def_prop_ro(
          "provenance",
          [](Self self) { return by_name(self.model().configured().source().provenance, to_text); })
      .def("__getstate__", [](Self self) { return to_pickled(self.model()); })
      .def("__setstate__",
           [](PythonModel& self, const nb::tuple& state) {
             new (&self) PythonModel(from_pickled(state));
           })
      .def(
          "likely_state", [](Self self) { return by_name(self.model().likely_state(), to_text); },
          "Input and output pairs that look like state.")
      .def_prop_ro(
          "timing", [](Self self) { return to_python(self.model().timing()); },
          "With stream_axis: how each output of a stream follows the offline one.")
      .def(
          "step_onnx",
          [](Self self) {
            const auto file = without_gil([&] { return self.model().step_onnx(); });
            return nb::bytes(file.data(), file.size());
          },
          "One step of the stream as an ONNX file, with its state as inputs and outputs.")
      .def(
          "onnx",
          [](Self self) {
            const auto file = without_gil([&] { return self.model().onnx(); });
            return nb::bytes(file.data(), file.size());
          },
          "The whole model as an ONNX file, to which no option applies.")
      .def(
          "save",
          [](Self self, nb::handle path) {
            const auto file = expect<std::filesystem::path>(path, "a path");
            without_gil([&] { self.model().save(file); });
          },
          nb::arg("path").none(), "Writes that file.")
      .def("run", &PythonModel::run, nb::arg("inputs").none(),
           "Stateless: a dict of all inputs in, a dict of all outputs back.")
      .def(
          "stream",
          [](Self self) {
            return to_python(without_gil([&] { return self.model().stream(); }), self.keeper);
          },
          "A stream with its own state, which shares this model's weights.")
      .def(
          "streams",
          [](Self self, nb::handle count) {
            const auto size = expect<size_t>(count, "a number of streams");
            return to_python(without_gil([&] { return self.model().streams(size); }), self.keeper);
          },
          nb::arg("count").none(), "So many independent streams, which can step together.");

  module.def("load", load, nb::arg("model").none(), nb::arg("options"),
             "Loads a model from a path or bytes. Options: shapes, constants, state, stream_axis, "
             "chunk, threads, weights, optimise, jit, functions, after_layer.");
}

}  // namespace runnel::python
