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

/// Takes a keyword out, which leaves the model's own options. None leaves the default.
template <class T>
void take(nb::kwargs& keywords, const char* name, std::string_view expected, T& option) {
  const nb::object value = keywords.attr("pop")(name, nb::none());
  if (value.is_none()) return;
  option = located([&] { return fmt::format("option {}", name); },
                   [&] { return expect<T>(value, expected); });
}

/// A mapping of names to arrays, copied.
Tensors to_tensors(nb::handle mapping);

/// The keyword arguments of `runnel.load`. A value of None leaves its option at the default.
Options to_options(const nanobind::dict& keywords);
nanobind::dict to_keywords(const Options& options);

}  // namespace runnel::python
