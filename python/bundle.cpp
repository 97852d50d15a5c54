#include "runnel/bundle.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "graph/fail.h"
#include "options.h"
#include "ports.h"
#include "record.h"

namespace runnel::python {
namespace {

BuildOptions take_build_options(nb::kwargs& keywords) {
  BuildOptions options;
  take(keywords, "target", "a name", options.target);
  take(keywords, "optimize", "a name", options.optimize);
  take(keywords, "compiler", "a name", options.compiler);
  return options;
}

Bundle compile_model(nb::handle source, nb::handle folder, nb::kwargs keywords) {
  BundleOptions options{.build = take_build_options(keywords)};
  std::filesystem::path path;
  if (PyObject_CheckBuffer(source.ptr()) == 0 && nb::try_cast(source, path))
    options.name = bundle_name_of(path);
  take(keywords, "name", "a name", options.name);
  take(keywords, "glow", "True or False", options.glow);
  take(keywords, "max_ram", "a number of bytes", options.max_ram);
  take(keywords, "max_flash", "a number of bytes", options.max_flash);
  const auto destination = expect<std::filesystem::path>(folder, "the path of a folder");
  const Model model = to_model(source, keywords);
  return without_gil([&] { return compile(model, destination, options); });
}

Emulation emulate_model(nb::handle source, nb::handle steps, nb::kwargs keywords) {
  const BuildOptions options = take_build_options(keywords);
  const Model model = to_model(source, keywords);
  const Stream stream = model.stream();
  const Ports inputs(stream.inputs());
  std::vector<Tensors> frames;
  for (const nb::object& step : expect<std::vector<nb::object>>(steps, "a list of dicts")) {
    const nb::dict given = inputs.checked(step);
    Tensors& frame = frames.emplace_back();
    for (size_t index = 0; index < inputs.size(); ++index)
      frame[stream.inputs()[index].name] = Tensor(inputs.read(given, index).view);
  }
  return without_gil([&] { return emulate(model, frames, options); });
}

nb::list outputs_of(const Emulation& emulation) {
  nb::list steps;
  for (const Tensors& step : emulation.outputs)
    steps.append(by_name(step, [](const Tensor& tensor) { return copy_to_array(tensor.view()); }));
  return steps;
}

}  // namespace

void bind_bundles(nb::module_& module) {
  record<Footprint>(module, "Footprint", "The memory that a bundle needs.")
      .def_ro("constant_bytes", &Footprint::constant_bytes)
      .def_ro("io_bytes", &Footprint::io_bytes)
      .def_ro("scratch_bytes", &Footprint::scratch_bytes)
      .def_ro("code_bytes", &Footprint::code_bytes)
      .def_prop_ro("ram_bytes", &Footprint::ram_bytes)
      .def_prop_ro("flash_bytes", &Footprint::flash_bytes);

  record<Bundle>(module, "Bundle", "What `compile` wrote.")
      .def_ro("name", &Bundle::name)
      .def_ro("target", &Bundle::target)
      .def_ro("flags", &Bundle::flags)
      .def_ro("files", &Bundle::files)
      .def_ro("footprint", &Bundle::footprint)
      .def_prop_ro("why_no_code_bytes",
                   [](const Bundle& bundle) { return to_text(bundle.why_no_code_bytes); });

  record<Emulation>(module, "Emulation", "What a bundle did on an emulated board.")
      .def_ro("board", &Emulation::board)
      .def_ro("compiler", &Emulation::compiler)
      .def_ro("footprint", &Emulation::footprint)
      .def_ro("stack_bytes", &Emulation::stack_bytes)
      .def_ro("instructions", &Emulation::instructions)
      .def_prop_ro("outputs", outputs_of)
      .def_prop_ro("errors",
                   [](const Emulation& self) { return by_name(self.errors, std::identity()); });

  module.def("compile", compile_model, nb::arg("model").none(), nb::arg("folder").none(),
             nb::arg("options"),
             "Writes a bundle of a Model, a path or bytes. Options: name, target, optimize, "
             "compiler, glow, max_ram, max_flash, and those of load.");
  module.def("emulate", emulate_model, nb::arg("model").none(), nb::arg("frames").none(),
             nb::arg("options"),
             "Steps a bundle through a list of dicts of inputs under QEMU. Options: target, "
             "optimize, compiler, and those of load.");
}

}  // namespace runnel::python
