#pragma once

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

namespace runnel::python {

/// As Python exits, it ends a daemon thread that asks for the GIL by unwinding its stack, which
/// would abort the process. The thread waits for the exit instead, as it does from Python 3.14.
template <class Work>
auto unless_exiting(Work work) {
  try {
    return work();
  } catch (abi::__forced_unwind&) {
    for (;;) pause();
  }
}

template <class Work>
auto without_gil(Work work) {
  const struct Released {
    PyThreadState* state;
    ~Released() {
      unless_exiting([this] { PyEval_RestoreThread(state); });
    }
  } released{PyEval_SaveThread()};
  return work();
}

template <class Work>
auto with_gil(Work work) {
  const struct Acquired {
    PyGILState_STATE state;
    ~Acquired() { PyGILState_Release(state); }
  } acquired{unless_exiting(PyGILState_Ensure)};
  return unless_exiting(work);
}

}  // namespace runnel::python
