#pragma once

#include <nanobind/nanobind.h>

#include "runnel/model.h"

namespace runnel::python {

/// All that a model is made from, as objects that `pickle` knows. Plans are left out, since they
/// suit only this CPU.
nanobind::tuple to_pickled(const Model& model);
Model from_pickled(const nanobind::tuple& state);

}  // namespace runnel::python
