#pragma once

#include <stdexcept>

namespace runnel {

/// A bad model, option or input. The message says where, what, and what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A valid model that needs something Runnel does not implement.
class UnsupportedError : public Error {
 public:
  using Error::Error;
};

/// `Options::after_layer` has stopped a run.
class Stopped : public Error {
 public:
  using Error::Error;
};

/// The outcome of a step, which never throws. Numbered as C's `runnel_status`.
enum class Status { ok = 0, index_out_of_range = 1, stopped = 5, function_failed = 6 };

/// For `function_failed`, the cause of this thread's latest such failure.
const char* describe(Status status) noexcept;

}  // namespace runnel
