#pragma once

#include <nanobind/nanobind.h>

#include "runnel/model.h"

namespace runnel::python {

/// The keyword arguments of `runnel.load`. A value of None leaves its option at the default.
Options to_options(const nanobind::dict& keywords);

}  // namespace runnel::python
