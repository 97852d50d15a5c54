#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "bindings.h"
#include "text.h"

namespace runnel::python {
namespace {

/// An open dimension is its name in the file, or None.
nb::object declared_shape(const TensorInfo& info) {
  if (!info.has_rank) return nb::none();
  nb::list shape;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    if (info.shape[axis] >= 0) {
      shape.append(info.shape[axis]);
    } else if (axis < info.dimension_names.size() && !info.dimension_names[axis].empty()) {
      shape.append(to_text(info.dimension_names[axis]));
    } else {
      shape.append(nb::none());
    }
  }
  return nb::tuple(shape);
}

nb::str represent_tensor(const TensorInfo& info) {
  return nb::str("TensorInfo(name={!r}, dtype={}, shape={})")
      .format(to_text(info.name), name_of(info.type), declared_shape(info));
}

nb::str represent_layer(const Layer& layer) {
  return nb::str("Layer(name={!r}, op={!r}, kernel={!r}, shape={})")
      .format(to_text(layer.name), to_text(layer.op), layer.kernel, to_string(layer.shape));
}

nb::str represent_timing(const Timing& timing) {
  return nb::str("Timing(axis={}, delay={}, frames={}, owed={})")
      .format(timing.axis, timing.delay, timing.frames, timing.owed);
}

}  // namespace

nb::dict to_python(const std::map<std::string, Timing>& timing) {
  return by_name(timing, [](const Timing& each) { return nb::cast(each, nb::rv_policy::copy); });
}

void bind_descriptions(nb::module_& module) {
  nb::class_<TensorInfo>(module, "TensorInfo", "An input or output of a model.")
      .def_prop_ro("name", [](const TensorInfo& info) { return to_text(info.name); })
      .def_prop_ro("dtype", [](const TensorInfo& info) { return to_dtype(info.type); })
      .def_prop_ro("shape", declared_shape)
      .def("__repr__", represent_tensor);

  nb::class_<Timing>(module, "Timing", "How a stream's output follows the offline one.")
      .def_ro("axis", &Timing::axis)
      .def_ro("delay", &Timing::delay)
      .def_ro("frames", &Timing::frames)
      .def_ro("owed", &Timing::owed)
      .def("__repr__", represent_timing);

  nb::class_<Layer>(module, "Layer", "One kernel call, named after the node that it comes from.")
      .def_prop_ro("name", [](const Layer& layer) { return to_text(layer.name); })
      .def_prop_ro("op", [](const Layer& layer) { return to_text(layer.op); })
      .def_ro("kernel", &Layer::kernel)
      .def_prop_ro("dtype", [](const Layer& layer) { return to_dtype(layer.type); })
      .def_prop_ro("shape", [](const Layer& layer) { return nb::tuple(nb::cast(layer.shape)); })
      .def_ro("macs", &Layer::macs)
      .def_ro("weight_bytes", &Layer::weight_bytes)
      .def_ro("output_bytes", &Layer::output_bytes)
      .def_ro("live_bytes", &Layer::live_bytes)
      .def("__repr__", represent_layer);

  nb::class_<Summary>(module, "Summary", "What one step does and needs.")
      .def_ro("instruction_set", &Summary::instruction_set)
      .def_ro("layers", &Summary::layers)
      .def_ro("macs", &Summary::macs)
      .def_ro("constant_bytes", &Summary::constant_bytes)
      .def_ro("io_bytes", &Summary::io_bytes)
      .def_ro("state_bytes", &Summary::state_bytes)
      .def_ro("scratch_bytes", &Summary::scratch_bytes);
}

}  // namespace runnel::python
