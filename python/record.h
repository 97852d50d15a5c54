#pragma once

#include "text.h"

namespace runnel::python {

/// A class of read-only fields, which its repr lists.
template <class T>
nb::class_<T> record(nb::module_& module, const char* name, const char* doc) {
  return nb::class_<T>(module, name, doc).def("__repr__", [name](nb::handle self) {
    nb::list fields;
    for (const nb::handle field : self.type().attr("__dict__")) {
      const auto text = nb::cast<std::string>(field);
      if (!text.starts_with('_') && text != "onnx")
        fields.append(nb::str("{}={!r}").format(field, self.attr(field)));
    }
    return nb::str("{}({})").format(name, nb::str(", ").attr("join")(fields));
  });
}

}  // namespace runnel::python
