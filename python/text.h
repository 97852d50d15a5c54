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

template <class Map>
nb::dict to_text_dict(const Map& map) {
  nb::dict dict;
  for (const auto& [key, value] : map) dict[to_text(key)] = to_text(value);
  return dict;
}

inline const char* class_name(nb::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace runnel::python
