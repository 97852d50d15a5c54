// NumPy arrays to tensors and back. This is on the path of every step, so it uses NumPy's C API:
// nanobind's ndarray goes through DLPack, which costs more than a small model does.
#pragma once

#include <nanobind/nanobind.h>

#include "runnel/tensor.h"

namespace runnel::python {

namespace nb = nanobind;

void import_numpy();

/// A view, and the array that keeps its elements alive.
struct BorrowedArray {
  nb::object owner;
  TensorView view;
};

/// Any array, number or list, in its own type. Copies only what is not dense and in native order.
BorrowedArray borrow_array(nb::handle value);

/// The same, but float64 becomes float32 and Python numbers take the type if it is `wanted`.
/// Any other type is kept, for the library to refuse.
BorrowedArray borrow_array(nb::handle value, DataType wanted);

nb::object copy_to_array(TensorView tensor);
nb::object to_dtype(DataType type);
/// Of anything that NumPy takes as a dtype.
DataType to_data_type(nb::handle dtype);

}  // namespace runnel::python
