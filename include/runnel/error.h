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

/// The outcome of a step, which never throws.
enum class Status { ok = 0, index_out_of_range = 1 };

const char* describe(Status status) noexcept;

}  // namespace runnel
