#include "arrays.h"

#define NPY_NO_DEPRECATED_API NPY_1_7_API_VERSION
#include <numpy/arrayobject.h>

#include <cstring>
#include <utility>

#include "graph/fail.h"
#include "text.h"

namespace runnel::python {
namespace {

static_assert(std::is_same_v<npy_intp, int64_t>, "shapes are viewed in place");

constexpr std::pair<DataType, int> numpy_types[] = {
    {DataType::float32, NPY_FLOAT32}, {DataType::int64, NPY_INT64},
    {DataType::int32, NPY_INT32},     {DataType::int8, NPY_INT8},
    {DataType::uint8, NPY_UINT8},     {DataType::boolean, NPY_BOOL},
    {DataType::int16, NPY_INT16},     {DataType::uint16, NPY_UINT16},
    {DataType::uint32, NPY_UINT32},   {DataType::uint64, NPY_UINT64},
    {DataType::float16, NPY_FLOAT16}, {DataType::float64, NPY_FLOAT64},
};

int numpy_type(DataType type) {
  for (const auto& [ours, theirs] : numpy_types) {
    if (ours == type) return theirs;
  }
  unsupported("NumPy has no type {}", name_of(type));
}

PyArrayObject* as_array(nb::handle array) { return reinterpret_cast<PyArrayObject*>(array.ptr()); }

DataType element_type(nb::handle array) {
  for (const auto& [ours, theirs] : numpy_types) {
    if (PyArray_EquivTypenums(PyArray_TYPE(as_array(array)), theirs)) return ours;
  }
  const nb::str dtype = nb::str("{}").format(array.attr("dtype"));
  fail("expected numbers, but the elements are {}", dtype.c_str());
}

BorrowedArray viewed(nb::object array, DataType type) {
  PyArrayObject* raw = as_array(array);
  const auto rank = static_cast<size_t>(PyArray_NDIM(raw));
  return {std::move(array), {type, {PyArray_DIMS(raw), rank}, PyArray_DATA(raw)}};
}

/// A null `dtype` lets NumPy choose.
nb::object dense_array(nb::handle value, PyArray_Descr* dtype) {
  constexpr int flags = NPY_ARRAY_IN_ARRAY | NPY_ARRAY_FORCECAST | NPY_ARRAY_ENSUREARRAY;
  PyObject* array = PyArray_FromAny(value.ptr(), dtype, 0, 0, flags, nullptr);
  if (array == nullptr) {
    const nb::python_error error;
    fail("cannot make an array of this {}: {}", class_name(value), nb::str(error.value()).c_str());
  }
  return nb::steal(array);
}

BorrowedArray converted(nb::handle array, DataType type) {
  return viewed(dense_array(array, PyArray_DescrFromType(numpy_type(type))), type);
}

bool is_python_value(nb::handle value) {
  PyObject* raw = value.ptr();
  return PyLong_Check(raw) || PyFloat_CheckExact(raw) || PyList_Check(raw) || PyTuple_Check(raw);
}

}  // namespace

void import_numpy() {
  if (PyArray_ImportNumPyAPI() < 0) nb::raise_python_error();
}

BorrowedArray borrow_array(nb::handle value) {
  const nb::object array = dense_array(value, nullptr);
  return converted(array, element_type(array));
}

BorrowedArray borrow_array(nb::handle value, DataType wanted) {
  const int wanted_number = numpy_type(wanted);
  if (PyArray_Check(value.ptr()) && PyArray_TYPE(as_array(value)) == wanted_number &&
      PyArray_ISCARRAY_RO(as_array(value))) {
    return viewed(nb::borrow(value), wanted);
  }

  BorrowedArray given = borrow_array(value);
  if (given.view.type == DataType::float64 && wanted == DataType::float32) {
    return converted(given.owner, wanted);
  }
  if (!is_python_value(value)) return given;

  BorrowedArray typed = converted(given.owner, wanted);
  if (!PyTypeNum_ISFLOAT(wanted_number) &&
      !nb::bool_(typed.owner.attr("__eq__")(given.owner).attr("all")())) {
    fail("{} cannot hold these values", name_of(wanted));
  }
  return typed;
}

nb::object copy_to_array(TensorView tensor) {
  PyObject* array = PyArray_SimpleNew(static_cast<int>(tensor.shape.size()), tensor.shape.data(),
                                      numpy_type(tensor.type));
  if (array == nullptr) {
    const nb::python_error error;
    fail("cannot make an output array: {}", nb::str(error.value()).c_str());
  }
  const auto size = static_cast<size_t>(PyArray_NBYTES(as_array(array)));
  if (size > 0) std::memcpy(PyArray_DATA(as_array(array)), tensor.data, size);
  return nb::steal(array);
}

DataType to_data_type(nb::handle dtype) {
  PyArray_Descr* description = nullptr;
  if (PyArray_DescrConverter(dtype.ptr(), &description) == 0) {
    const nb::python_error error;
    fail("{} is not an element type", nb::repr(dtype).c_str());
  }
  return element_type(dense_array(nb::list(), description));
}

nb::object to_dtype(DataType type) {
  return nb::steal(reinterpret_cast<PyObject*>(PyArray_DescrFromType(numpy_type(type))));
}

}  // namespace runnel::python
