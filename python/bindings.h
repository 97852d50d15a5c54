#pragma once

#include <nanobind/nanobind.h>

#include "runnel/stream.h"

namespace runnel::python {

/// TensorInfo, Layer and Summary.
void bind_descriptions(nanobind::module_& module);
void bind_model(nanobind::module_& module);
void bind_stream(nanobind::module_& module);

nanobind::object to_python(Stream stream);

}  // namespace runnel::python
