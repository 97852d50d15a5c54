#include <exception>
#include <new>

#include "arrays.h"
#include "bindings.h"
#include "functions.h"
#include "runnel/model.h"
#include "text.h"

namespace runnel::python {
namespace {

// Owned by the module.
PyObject* error_type = nullptr;
PyObject* unsupported_type = nullptr;
PyObject* stopped_type = nullptr;

PyObject* add_exception(nb::module_& module, const char* name, const char* doc, PyObject* base) {
  const std::string full_name = std::string("runnel.") + name;
  const nb::object type =
      nb::steal(PyErr_NewExceptionWithDoc(full_name.c_str(), doc, base, nullptr));
  module.attr(name) = type;
  return type.ptr();
}

/// Every failure is a runnel.Error. NB_DOMAIN keeps this away from other nanobind modules.
void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (nb::python_error& error) {
    // Ctrl-C, or what the caller's own function raised.
    error.restore();
  } catch (const UnsupportedError& error) {
    PyErr_SetObject(unsupported_type, to_text(error.what()).ptr());
  } catch (const Stopped& error) {
    PyErr_SetObject(stopped_type, to_text(error.what()).ptr());
  } catch (const std::bad_alloc&) {
    PyErr_SetString(error_type, "out of memory");
  } catch (const std::exception& error) {
    if (!restore_exception_behind(error)) PyErr_SetObject(error_type, to_text(error.what()).ptr());
  }
}

void bind_errors(nb::module_& module) {
  error_type = add_exception(module, "Error", "A bad model, option or input.", PyExc_Exception);
  unsupported_type =
      add_exception(module, "UnsupportedError",
                    "A valid model that needs something Runnel does not implement.", error_type);
  stopped_type = add_exception(module, "Stopped", "after_layer has stopped a run.", error_type);
  nb::register_exception_translator(translate);
}

}  // namespace
}  // namespace runnel::python

NB_MODULE(_runnel, module) {
  using namespace runnel::python;
  // A daemon thread may still hold a model at exit, which is no fault of the user's.
  nb::set_leak_warnings(false);
  import_numpy();
  bind_errors(module);
  bind_descriptions(module);
  bind_stream(module);
  bind_streams(module);
  bind_model(module);
  bind_quantize(module);
  bind_bundles(module);
  bind_builder(module);
  module.def("instruction_set", runnel::instruction_set,
             "The best instruction set that this CPU and RUNNEL_ISA allow.");
  module.attr("__version__") = runnel::version();
}
