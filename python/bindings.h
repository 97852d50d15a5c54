#pragma once

#include <nanobind/nanobind.h>

#include "gil.h"
#include "held.h"
#include "runnel/model.h"

namespace runnel::python {

/// TensorInfo, Layer and Summary.
void bind_descriptions(nanobind::module_& module);
void bind_model(nanobind::module_& module);
void bind_stream(nanobind::module_& module);
void bind_streams(nanobind::module_& module);
void bind_builder(nanobind::module_& module);
void bind_bundles(nanobind::module_& module);
/// `quantize` and `evaluate`, with their results.
void bind_quantize(nanobind::module_& module);

/// A path or bytes, loaded with these options, or a model that is already loaded.
Model to_model(nanobind::handle source, const nanobind::dict& keywords);

nanobind::object to_python(Model model);
nanobind::object to_python(Stream stream, const Keeper& keeper);
/// One of a group, which is `busy` while any of its streams is in use.
nanobind::object to_python(std::shared_ptr<Stream> stream, std::shared_ptr<bool> busy,
                           const Keeper& keeper);
nanobind::object to_python(Streams streams, const Keeper& keeper);
nanobind::dict to_python(const std::map<std::string, Timing>& timing);

}  // namespace runnel::python
