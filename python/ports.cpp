#include "ports.h"

#include "compiler/configured_model.h"
#include "graph/fail.h"
#include "text.h"

namespace runnel::python {

nb::dict to_dict(nb::handle mapping, std::string_view what) {
  if (PyDict_CheckExact(mapping.ptr())) return nb::borrow<nb::dict>(mapping);
  if (!nb::hasattr(mapping, "keys")) {
    fail("{} must be a dict with names as keys, not {}", what, class_name(mapping));
  }
  nb::dict dict;
  dict.update(mapping);
  return dict;
}

Ports::Ports(const std::vector<TensorInfo>& infos) : infos_(infos) {
  for (const TensorInfo& info : infos) {
    PyObject* name = to_text(info.name).release().ptr();
    PyUnicode_InternInPlace(&name);
    names_.push_back(nb::steal(name));
  }
}

nb::dict Ports::checked(nb::handle inputs) const {
  nb::dict dict = to_dict(inputs, "the inputs");
  // With the count right, a wrong name leaves a right one missing, which `read` finds.
  if (dict.size() != size()) refuse_names(dict);
  return dict;
}

BorrowedArray Ports::read(const nb::dict& inputs, size_t index) const {
  const nb::object value = nb::borrow(PyDict_GetItem(inputs.ptr(), names_[index].ptr()));
  if (!value.is_valid()) refuse_names(inputs);
  const TensorInfo& info = infos_[index];
  return located([&] { return fmt::format("input \"{}\"", info.name); },
                 [&] { return borrow_array(value, info.type); });
}

void Ports::write(nb::dict& outputs, size_t index, TensorView tensor) const {
  if (PyDict_SetItem(outputs.ptr(), names_[index].ptr(), copy_to_array(tensor).ptr()) < 0) {
    nb::raise_python_error();
  }
}

void Ports::refuse_names(const nb::dict& inputs) const {
  for (const nb::handle key : inputs.keys()) find_named(infos_, nb::str(key).c_str(), "input");
  for (size_t index = 0; index < size(); ++index) {
    if (!inputs.contains(names_[index])) fail("input \"{}\" is missing", infos_[index].name);
  }
  fail("the inputs' names must be strings");
}

}  // namespace runnel::python
