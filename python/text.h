#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace runnel::python {

namespace nb = nanobind;

/// Names and messages quote the model file, so they need not be valid UTF-8.
inline nb::str to_text(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "backslashreplace");
  if (text == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(text);
}

template <class Map, class Convert>
nb::dict by_name(const Map& map, Convert convert) {
  nb::dict dict;
  for (const auto& [name, value] : map) dict[to_text(name)] = convert(value);
  return dict;
}

inline const char* class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace runnel::python
