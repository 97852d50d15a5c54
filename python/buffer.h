#pragma once

#include <nanobind/nanobind.h>

#include <cstddef>
#include <span>
#include <string_view>

#include "graph/fail.h"
#include "text.h"

namespace runnel::python {

/// The bytes of a bytes-like object, pinned for as long as this lives.
class Buffer {
 public:
  Buffer(nb::handle object, std::string_view what) {
    if (PyObject_GetBuffer(object.ptr(), &view_, PyBUF_SIMPLE) < 0) {
      PyErr_Clear();
      fail("{} must be contiguous bytes, not {}", what, class_name(object));
    }
  }
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { PyBuffer_Release(&view_); }

  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(view_.buf), static_cast<size_t>(view_.len)};
  }

 private:
  Py_buffer view_{};
};

}  // namespace runnel::python
