// Python's functions as the library calls them.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>

#include "held.h"
#include "runnel/model.h"

namespace runnel::python {

/// A function, a `runnel.Function`, or None to declare one.
UserFunction to_function(nanobind::handle value);
AfterLayer to_after_layer(nanobind::handle callback);
/// What each was made from.
nanobind::object to_python(const UserFunction& function);
nanobind::object to_python(const AfterLayer& callback);

Keeper keeper_of(const UserFunction& function);
Keeper keeper_of(const Options& options);

/// A step cannot throw, so an exception from the user's function waits here. If that is what
/// `failure` reports, this raises it in Python.
bool restore_exception_behind(const std::exception& failure);

}  // namespace runnel::python
