#pragma once

#include <nanobind/nanobind.h>

#include "graph/fail.h"
#include "runnel/model.h"
#include "text.h"

namespace runnel::python {

template <class T>
T expect(nb::handle value, std::string_view expected) {
  T result{};
  if (!nb::try_cast(value, result)) fail("expected {}, not {}", expected, nb::repr(value).c_str());
  return result;
}

/// A mapping of names to arrays, copied.
Tensors to_tensors(nb::handle mapping);

/// The keyword arguments of `runnel.load`. A value of None leaves its option at the default.
Options to_options(const nanobind::dict& keywords);

}  // namespace runnel::python
